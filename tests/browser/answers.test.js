// Each button of a card does what it says, and no more.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Company, MAIL, button, connection, press, sees } from "./harness.js";

/** Presses the offer with this label, and checks that the one grant in force is the one that it described. */
async function grant(acme, card, label, says) {
  const page = await acme.signIn("olivia", `/cards/${card}`);
  const offer = page.getByRole("button").filter({ has: page.getByText(label, { exact: true }) });
  assert.equal(await offer.locator("small").innerText(), says);
  await offer.click();
  await sees(page, "Approved.");
  await page.goto("/policy");
  const grants = page.getByRole("row").filter({ has: button(page, /^Revoke/) });
  assert.deepEqual(await grants.locator("td:first-child").allTextContents(), [says]);
}

/** Each case is its name, whether the grant covers it, and its call. */
async function assertCovers(cases) {
  for (const [name, isCovered, call] of cases) {
    const { verdict, reasons } = await call();
    assert.deepEqual([verdict, reasons.includes("grant")], [isCovered ? "allow" : "ask", isCovered], name);
  }
}

const mail = (acme, agent, to, ...flags) => acme.call(agent, "mail.send", { to, subject: "Next" }, ...flags);

test("an approval for the task covers that agent's action in that task", async (t) => {
  const acme = await Company.start(t);
  const task = ["--task", "quote"];
  const { card } = await acme.call("inbox", "mail.send", { to: MAIL.to }, ...task);
  const says = "inbox may, for maya, use mail.send to anyone, in this task for at most 24 hours";
  await grant(acme, card, "Approve for this task", says);
  await assertCovers([
    ["the same recipient", true, () => mail(acme, "inbox", MAIL.to, ...task)],
    ["another recipient", true, () => mail(acme, "inbox", "cy@new.example", ...task)],
    ["another task", false, () => mail(acme, "inbox", "di@new.example", "--task", "other")],
    ["no task", false, () => mail(acme, "inbox", "ed@new.example")],
    ["another agent", false, () => mail(acme, "books", MAIL.to, ...task)],
    ["another action", false, () => acme.call("inbox", "crm.update", {}, ...task)],
  ]);
});

test("an approval for the routine covers that recipient whenever that routine runs", async (t) => {
  const acme = await Company.start(t);
  await acme.patch({ routines: { digest: { agent: "inbox" }, chase: { agent: "inbox" } } });
  const run = (routine, task) => ["--origin", "routine", "--routine", routine, "--task", task];
  const { card } = await acme.call("inbox", "mail.send", { to: MAIL.to }, ...run("digest", "monday"));
  const says = "inbox may, for maya, use mail.send to bo@new.example, whenever the routine digest runs";
  await grant(acme, card, "Approve for this routine", says);
  await assertCovers([
    ["its next run", true, () => mail(acme, "inbox", MAIL.to, ...run("digest", "tuesday"))],
    ["another recipient", false, () => mail(acme, "inbox", "cy@new.example", ...run("digest", "monday"))],
    ["another routine", false, () => mail(acme, "inbox", MAIL.to, ...run("chase", "friday"))],
    ["no routine", false, () => mail(acme, "inbox", MAIL.to)],
  ]);
});

for (const [label, words, lasting, [isWide, isAlways]] of [
  ["Approve for this task", "pytest one", "in this task for at most 24 hours", [false, false]],
  ["Approve similar commands for this task", "pytest *", "in this task for at most 24 hours", [true, false]],
  ["Approve similar commands always", "pytest *", "until the grant is revoked", [true, true]],
]) {
  test(`"${label}" covers the commands that it names`, async (t) => {
    const acme = await Company.start(t);
    const run = (command, task = "fix") =>
      acme.call("coder", "shell.run", { command }, "--cwd", "/srv/app", "--task", task);
    const { card } = await run("pytest one");
    await grant(acme, card, label, `coder may, for mel, run \`${words}\`, ${lasting}`);
    assert.equal((await run("pytest one")).verdict, "allow");
    await assertCovers([
      ["the same command", true, () => run("pytest one")],
      ["further words", isWide, () => run("pytest two -x")],
      ["another task", isAlways, () => run("pytest one", "other")],
      ["another program", false, () => run("tox one")],
      ["another program after it", false, () => run("pytest one && tox")],
    ]);
  });
}

test("a card offers no task, routine or similar commands that it lacks, and once grants nothing", async (t) => {
  const acme = await Company.start(t);
  const run = () => acme.call("coder", "shell.run", { command: "python3 a.py" }, "--cwd", "/srv/app");
  const page = await acme.signIn("olivia", `/cards/${(await run()).card}`);
  assert.deepEqual(await page.locator(".offers b").allTextContents(), ["Approve always"]);
  await press(page, "Approve once");
  await sees(page, "Approved.");
  assert.deepEqual([(await run()).verdict, (await run()).verdict], ["allow", "ask"]);
});

test("a requester cancels a card, and an approval that the agent has not taken", async (t) => {
  const acme = await Company.start(t);
  const send = () => acme.call("inbox", "mail.send", MAIL, "--id", "i");
  const { card } = await send();
  const maya = await acme.signIn("maya", `/cards/${card}`);
  await press(maya, "Cancel the card");
  await sees(maya, "Cancelled by maya");
  assert.deepEqual((await send()).reasons, ["cancelled"]);
  await press(maya, "Reopen");
  await button(maya, "Cancel the card").waitFor();
  await acme.sayso(["approve", card]);
  await sees(maya, "Approved.");
  await press(maya, "Cancel the card");
  await sees(maya, "Cancelled by maya");
  assert.equal((await send()).verdict, "deny");
});

test("a card that is sent back gives the agent the note, and its next draft asks", async (t) => {
  const acme = await Company.start(t);
  const send = (id, subject) =>
    acme.call("inbox", "mail.send", { ...MAIL, subject }, "--id", id, "--task", "t");
  const { card } = await send("first", "Quote");
  const page = await acme.signIn("olivia", `/cards/${card}`);
  await page.getByLabel("Note (optional)").fill("Say <b>40 seats</b> in the subject");
  await press(page, "Send back");
  await sees(page, "Sent back to the agent by olivia");
  await sees(page, "Say <b>40 seats</b> in the subject");
  assert.equal(await button(page, /^Approve/).count(), 0);
  const { verdict, reasons, message } = await send("first", "Quote");
  assert.deepEqual([verdict, reasons], ["deny", ["revise"]]);
  assert.match(message, /Say <b>40 seats<\/b> in the subject/);
  assert.equal((await send("second", "Quote for 40 seats")).verdict, "ask");
});

test("j and k move between cards, also after an arrival, and Enter opens one", async (t) => {
  const acme = await Company.start(t);
  const send = (subject, left) =>
    acme.call("inbox", "mail.send", { to: MAIL.to, subject }, "--batch", subject, "--expires-in", left);
  await send("one", "1h");
  const { card } = await send("three", "3h");
  const page = await acme.signIn("olivia");
  await connection(page, "live");
  const move = async (...steps) => {
    for (const [key, subject] of steps) {
      await page.keyboard.press(key);
      assert.match(await page.locator(".title:focus").innerText(), new RegExp(subject), key);
    }
  };
  await move(["j", "one"], ["k", "one"], ["j", "three"], ["j", "three"], ["k", "one"]);
  await send("two", "2h");
  await sees(page, "3 cards wait for you");
  await move(["j", "two"], ["j", "three"]);
  await page.keyboard.press("Enter");
  await page.waitForURL(`**/cards/${card}`);
  await page.getByLabel("Note (optional)").pressSequentially("jk");
  assert.equal(await page.getByLabel("Note (optional)").inputValue(), "jk");
});

test("Enter on a box in the inbox approves nothing", async (t) => {
  const acme = await Company.start(t);
  const update = (name) => acme.call("books", "crm.update", { name }, "--id", name);
  await update("one");
  await update("two");
  const page = await acme.signIn("olivia");
  const box = page.locator(".row", { hasText: "one" }).getByRole("checkbox");
  await box.check();
  await box.press("Enter");
  await press(page, "Deny chosen");
  await sees(page, "1 card waits for you");
  assert.deepEqual([(await update("one")).verdict, (await update("two")).verdict], ["deny", "ask"]);
});

test("a choice in the inbox is for the version that its row showed", async (t) => {
  const acme = await Company.start(t);
  await acme.patch({ routes: { pair: { action: "crm.update", needs: ["admin", "admin"] } } });
  const update = (name) => acme.call("books", "crm.update", { name }, "--editable");
  const { card } = await update("one");
  await update("two");
  const adam = await acme.signIn("adam", "/", { javaScriptEnabled: false });
  await adam.locator(".row", { hasText: "one" }).getByRole("checkbox").check();
  const olivia = await acme.signIn("olivia", `/cards/${card}`);
  await olivia.getByText("Edit before approving").click();
  await olivia.getByRole("textbox", { name: "name" }).fill("other");
  await press(olivia, "Approve with these edits");
  await sees(olivia, "olivia approved");
  await press(adam, "Approve chosen");
  await sees(adam, "is at version 2");
  assert.equal((await update("one")).verdict, "ask");
  assert.equal(await adam.locator(".row", { hasText: "Shortened here" }).count(), 1);
  assert.equal(await adam.locator(".row").getByRole("checkbox").count(), 1);
});

test("a batch and a plan name each action, whatever its title says, and keep every space", async (t) => {
  const acme = await Company.start(t);
  const titled = { title: "{name}" };
  await acme.patch({ connectors: { crm: { actions: { update: titled, remove: titled } } } });
  const args = { name: "Globex", ids: [1], memo: "a   b" };
  await acme.call("books", "crm.update", args, "--batch", "tidy");
  const { card } = await acme.call("books", "crm.remove", args, "--batch", "tidy");
  const plan = await acme.sayso(["propose", "-", "--no-wait", "--batch", "tidy"], {
    key: await acme.key("agent", "books"),
    input: [{ action: "crm.remove", args: { name: "Initech", ids: [2] } }],
  });
  const page = await acme.signIn("olivia");
  const row = (id) => page.locator(".row", { has: page.locator(`#open-${id}`) });
  assert.match(await row(card).innerText(), /crm\.remove.*a {3}b/s);
  assert.match(await row(plan.card).innerText(), /Open it/);
  assert.equal(await row(plan.card).getByRole("checkbox").count(), 0);
  await page.goto(`/cards/${plan.card}`);
  assert.match(await page.locator(".steps").innerText(), /crm\.remove/);
  assert.equal(await page.locator("dt:text-is('Tainted') + dd").innerText(), "no");
});

test("a member can open every page", async (t) => {
  const acme = await Company.start(t);
  const page = await acme.signIn("maya");
  for (const path of [
    "/activity",
    "/agents",
    "/agent?name=inbox",
    "/agent?name=coder",
    "/policy",
    "/policy/edit",
    "/policy/history?version=2",
  ])
    assert.equal((await page.goto(path)).status(), 200, `${path}: ${await page.locator("main").innerText()}`);
});
