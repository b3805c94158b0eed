import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { Company, MAIL, button, connection, press, sees } from "./harness.js";

const withoutEvents = { javaScriptEnabled: false };

test("of two people who race on a card, the later is told who decided", async (t) => {
  const acme = await Company.start(t);
  const { card } = await acme.call("inbox", "mail.send", MAIL);
  const olivia = await acme.signIn("olivia", `/cards/${card}`, withoutEvents);
  const adam = await acme.signIn("adam", `/cards/${card}`, withoutEvents);
  await Promise.all([press(olivia, "Deny"), press(adam, "Approve once")]);
  await sees(olivia, "Denied by olivia");
  await sees(adam, /Denied by olivia|Approved\./);
  assert.equal((await acme.call("inbox", "mail.send", MAIL)).verdict, "deny");

  const second = await acme.call("books", "crm.update", { name: "Ink" });
  await Promise.all([olivia, adam].map((page) => page.goto(`/cards/${second.card}`)));
  await press(olivia, "Deny");
  await sees(olivia, "Denied by olivia");
  await press(adam, "Approve once");
  assert.match(await adam.getByRole("alert").innerText(), /olivia/);
  await press(olivia, "Reopen");
  await button(olivia, "Approve once").waitFor();
});

test("cards arrive live, and a choice among a batch outlasts an arrival", async (t) => {
  const acme = await Company.start(t);
  const page = await acme.signIn("olivia");
  await sees(page, "Nothing waits for you");
  const update = (name, ...flags) => acme.call("books", "crm.update", { name }, "--batch", "tidy", ...flags);
  await update("one");
  await update("two");
  await page.locator(".row", { hasText: "two" }).getByRole("checkbox").check();
  await acme.call("inbox", "mail.send", MAIL, "--priority");
  await sees(page, "3 cards wait for you");
  assert.match(await page.locator(".title").first().innerText(), /Your quote/);
  await press(page, "Approve chosen");
  await sees(page, "2 cards wait for you");
  assert.deepEqual([(await update("one")).verdict, (await update("two")).verdict], ["ask", "allow"]);
});

test("the inbox pages through every card once, the least time left first", async (t) => {
  const acme = await Company.start(t);
  const minutes = Array.from({ length: 53 }, (_, at) => 100 + 10 * ((at * 17) % 53));
  for (const left of minutes) {
    await acme.call(
      left % 20 ? "inbox" : "books",
      "mail.send",
      { to: "bo@new.example", subject: `${left}` },
      "--expires-in",
      `${left}m`,
      "--task",
      `${left}`,
      "--batch",
      `${left}`,
    );
  }
  const page = await acme.signIn("olivia");
  const shown = async () =>
    (await page.locator(".title").allInnerTexts()).map((title) => Number(title.match(/\d+/)));
  const first = await shown();
  await Promise.all([page.waitForEvent("load"), page.getByText("Next cards").click()]);
  assert.deepEqual([...first, ...(await shown())], minutes.sort());
});

test("the agent gets an edit, and nobody approves a version that they have not read", async (t) => {
  const acme = await Company.start(t);
  await acme.patch({ routes: { pair: { action: "mail.send", needs: ["admin", "admin"] } } });
  const send = () => acme.call("inbox", "mail.send", { ...MAIL, copies: 2 }, "--editable");
  const { card } = await send();
  const [olivia, adam] = [
    await acme.signIn("olivia", `/cards/${card}`),
    await acme.signIn("adam", `/cards/${card}`),
  ];
  await olivia.getByText("Edit before approving").click();
  await olivia.getByLabel("body").fill("Hello Bo,\nhalf price.");
  await olivia.getByLabel("copies").fill("two");
  await press(olivia, "Approve with these edits");
  await sees(olivia, "is not valid JSON");
  await olivia.getByLabel("copies").fill("3");
  await press(olivia, "Approve with these edits");
  await sees(adam, "Somebody has edited this call");
  await press(adam, "Approve once");
  await sees(adam, "Edited since the agent sent it");
  assert.equal((await send()).verdict, "ask");
  await press(adam, "Approve once");
  await sees(adam, "Approved.");
  assert.deepEqual((await send()).args, { ...MAIL, body: "Hello Bo,\nhalf price.", copies: 3 });
});

test("a card with two seats shows who has voted, and then its outcome and receipt", async (t) => {
  const acme = await Company.start(t);
  const invite = () =>
    acme.call("inbox", "iam.invite", { email: "new@acme.example" }, "--id", "i", "--attempt", "a");
  const { card } = await invite();
  const [olivia, adam] = [
    await acme.signIn("olivia", `/cards/${card}`),
    await acme.signIn("adam", `/cards/${card}`),
  ];
  await olivia.getByLabel("Note (optional)").fill("Welcome aboard");
  await press(adam, "Approve once");
  await sees(olivia, "adam approved");
  assert.equal(await olivia.locator("#approvers .chip").innerText(), "olivia");
  assert.equal((await invite()).verdict, "ask");
  await press(olivia, "Approve once");
  await sees(adam, "Welcome aboard");
  assert.equal((await invite()).verdict, "allow");
  await sees(adam, "The agent has taken the approval");
  const [receipt] = await Promise.all([adam.waitForEvent("download"), adam.getByText("Receipt").click()]);
  assert.match(readFileSync(await receipt.path(), "utf8"), /card_approved/);
});

test("an approval for always grants what its button says, until it is revoked", async (t) => {
  const acme = await Company.start(t);
  const send = (subject) => acme.call("inbox", "mail.send", { to: "bo@new.example", subject });
  const page = await acme.signIn("olivia", `/cards/${(await send("one")).card}`);
  await press(page, /Approve always.*bo@new\.example/);
  await sees(page, "Approved.");
  assert.deepEqual((await send("two")).reasons, ["grant"]);
  await page.goto("/policy");
  await press(page, /Revoke/);
  await sees(page, "It is revoked");
  assert.equal((await send("three")).verdict, "ask");
});

test("a lost connection shows, and the page catches up after a restart", async (t) => {
  const acme = await Company.start(t);
  const page = await acme.signIn("olivia");
  for (const signal of ["SIGTERM", "SIGKILL"]) {
    await connection(page, "live");
    await acme.stop(signal);
    await sees(page, "The connection is lost");
    await page.context().setOffline(true);
    await acme.serve();
    await acme.call("inbox", "mail.send", { ...MAIL, subject: signal });
    await page.context().setOffline(false);
    await sees(page, signal);
  }
});

test("a card hides nothing but credentials, and what an agent wrote stays text", async (t) => {
  const acme = await Company.start(t);
  const page = await acme.signIn("olivia");
  const run = (command) => acme.call("coder", "shell.run", { command }, "--cwd", "/srv/app");
  const read = async ({ card }) => (await page.goto(`/cards/${card}`), page.locator("main").innerText());

  const curl = "curl -u ann:FAKE-PASSWORD https://api.example.com";
  assert.match(await read(await run(curl)), /api\.example\.com/);
  assert.doesNotMatch(await page.content(), /FAKE-PASSWORD/);
  await press(page, "Approve once");
  await sees(page, "Approved.");
  assert.equal((await run(curl)).verdict, "allow");

  const hidden = await read(await run("cat a\u200b.txt \u202eb \u001b[2J"));
  for (const escape of ["\\u200b", "\\u202e", "\\u001b"]) assert.ok(hidden.includes(escape), escape);
  for (const character of "\u200b\u202e\u001b") assert.ok(!(await page.content()).includes(character));

  const subject = "<script>throw 1</script>\n=HYPERLINK(1) <!channel>";
  const mail = await read(
    await acme.call("inbox", "mail.send", { ...MAIL, subject }, "--why", "<img src=x>"),
  );
  for (const shown of [subject.replace("\n", "\\n"), "<img src=x>"]) assert.ok(mail.includes(shown), shown);
  assert.deepEqual((await page.locator(".facts .chip").allInnerTexts()).sort(), [MAIL.to, MAIL.bcc, MAIL.cc]);

  const long = (letter) => run(`echo ${letter.repeat(5000)}; rm -r data`);
  await long("a");
  assert.ok((await read(await long("b"))).includes(`${"b".repeat(5000)}; rm -r data`));
  await button(page, "Approve once").waitFor();
  await page.goto("/");
  assert.equal(await page.locator(".row", { hasText: "Shortened here" }).count(), 2);
  assert.equal(await page.locator(".row", { hasText: "echo" }).getByRole("checkbox").count(), 0);
});

test("a page's own script can Watch over gRPC-Web", async (t) => {
  const acme = await Company.start(t);
  const page = await acme.visitor();
  await page.goto("/sign-in");
  await page.evaluate(
    async (key) => {
      const headers = { "content-type": "application/grpc-web+proto", authorization: `Bearer ${key}` };
      // One frame with an empty request.
      const response = await fetch("/sayso.v1.CardService/Watch", {
        method: "POST",
        headers,
        body: new Uint8Array(5),
      });
      window.frames_ = response.body.pipeThrough(new TextDecoderStream()).getReader();
      await window.frames_.read();
    },
    await acme.key("person", "olivia"),
  );
  const { card } = await acme.call("inbox", "mail.send", MAIL);
  const heard = await page.evaluate(async () => {
    let text = "";
    while (!text.includes("Your quote")) text += (await window.frames_.read()).value.toString();
    return text;
  });
  assert.ok(heard.includes("card_opened") && heard.includes(card));
});
