// Keeps a page current, and adds keys and local times. Every page works without it.

const RETRY_MS = 1000;
const REFRESH_GAP_MS = 300;
// The server sends something every five seconds.
const QUIET_MAX_MS = 12_000;

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const clock = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});

function span(seconds) {
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 172_800) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86_400)} days`;
}

// Counts from what the server said was left, so this computer's clock may be wrong.
function countDown() {
  for (const left of all("[data-left]")) {
    left.dataset.end ??= Date.now() + left.dataset.left * 1000;
    const seconds = Math.max(0, Math.round((left.dataset.end - Date.now()) / 1000));
    const words = `${span(seconds)} left`;
    if (left.textContent !== words) left.textContent = words;
    left.classList.toggle("soon", seconds < 3600);
  }
}

function enhance() {
  for (const time of all("time")) time.textContent = clock.format(new Date(time.dateTime));
  for (const control of all("[data-all], [data-back]")) control.hidden = false;
  countDown();
}

// Replaces the live part, and keeps what the reader has typed, chosen, opened and focused.
function replace(old, fresh) {
  const focused = document.activeElement;
  for (const field of all("textarea[id], input[id]", old)) {
    fresh.querySelector(`#${CSS.escape(field.id)}`)?.replaceWith(field);
  }
  const opened = all("details", old).map((details) => details.open);
  all("details", fresh).forEach((details, at) => (details.open = opened[at] ?? false));
  old.replaceWith(fresh);
  byId(focused?.id)?.focus({ preventScroll: true });
}

// A button that is replaced while it is held down loses its click.
let released = Promise.resolve();
document.addEventListener("pointerdown", () => {
  const ends = ["pointerup", "pointercancel"].map(
    (name) => new Promise((end) => addEventListener(name, end, { once: true })),
  );
  released = Promise.race([...ends, pause(RETRY_MS)]).then(() => pause(0));
});

async function refresh() {
  const response = await fetch(byId("live").dataset.url, { signal: AbortSignal.timeout(QUIET_MAX_MS) });
  if (response.redirected || response.status === 404) location.assign(response.url);
  if (!response.ok || response.redirected) throw new Error(`status ${response.status}`);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  await released;
  const [old, fresh, waiting] = [byId("live"), page.getElementById("live"), page.getElementById("waiting")];
  if (fresh.dataset.version === old.dataset.version) {
    replace(old, document.adoptNode(fresh));
    document.title = page.title;
  } else {
    // The buttons stay with the version that was read, which the server now refuses.
    byId("stale").hidden = false;
    old.dataset.seq = fresh.dataset.seq;
  }
  if (waiting.textContent !== byId("waiting").textContent) byId("news").textContent = waiting.textContent;
  byId("waiting").replaceWith(waiting);
  enhance();
}

// A browser has few connections to one server, so a card in a hidden tab gives its own up.
const isResting = () => document.hidden && Boolean(byId("live").dataset.card);

// Follows changes until the connection breaks or the page rests.
function follow() {
  const { seq, card } = byId("live").dataset;
  const source = new EventSource(`/events?after=${seq}`);
  let quiet;
  let isBehind = false;
  let isCatchingUp = false;
  const catchUp = async () => {
    isBehind = true;
    if (isCatchingUp) return;
    for (isCatchingUp = true; isBehind; await pause(REFRESH_GAP_MS)) {
      isBehind = false;
      await refresh();
    }
    isCatchingUp = false;
  };
  return new Promise((rest, fail) => {
    quiet = setTimeout(fail, QUIET_MAX_MS);
    source.onerror = fail;
    source.onmessage = ({ data }) => {
      clearTimeout(quiet);
      quiet = setTimeout(fail, QUIET_MAX_MS);
      showConnection("live");
      if (data === "all" || (card ? data === card : data !== "beat")) catchUp().catch(fail);
    };
    document.onvisibilitychange = () => isResting() && rest();
  }).finally(() => {
    clearTimeout(quiet);
    source.close();
  });
}

function showConnection(state) {
  if (document.body.dataset.connection === state) return;
  document.body.dataset.connection = state;
  byId("connection").textContent =
    state === "lost" ? "The connection is lost, so this page may be behind. Trying again…" : "";
}

async function stayCurrent() {
  for (let isFirst = true; ; isFirst = false) {
    while (isResting()) await new Promise((wake) => (document.onvisibilitychange = wake));
    try {
      if (!isFirst) await refresh();
      await follow();
    } catch {
      // Leaving the page breaks the connection too, and is nothing to report.
      await pause(REFRESH_GAP_MS);
      showConnection("lost");
      await pause(RETRY_MS);
    }
  }
}

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-all]"))
    for (const box of all("[name=card]", target.form)) box.checked = target.checked;
});

document.addEventListener("click", ({ target }) => target.matches("[data-back]") && history.back());

// Within a list, j and k move between its titles.
document.addEventListener("keydown", (event) => {
  const step = { j: 1, k: -1 }[event.key];
  if (!step || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("textarea, select, input:not([type=checkbox])")) return;
  const titles = all(".row .title");
  titles[titles.indexOf(event.target.closest(".row")?.querySelector(".title")) + step]?.focus();
});

const mistake = document.querySelector("[data-line]");
if (mistake && byId("source")) {
  const source = byId("source");
  const lines = source.value.split("\n");
  const end = lines.slice(0, mistake.dataset.line).join("\n").length;
  source.focus({ preventScroll: true });
  source.setSelectionRange(end, end);
  source.scrollTop = ((mistake.dataset.line - 4) * source.scrollHeight) / lines.length;
}

enhance();
setInterval(countDown, 1000);
document.querySelector("form[data-submit]")?.submit();
if (byId("live")) stayCurrent();
