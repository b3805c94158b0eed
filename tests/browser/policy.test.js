import assert from "node:assert/strict";
import { test } from "node:test";

import { Company, MAIL, press, sees } from "./harness.js";

async function change(page, name) {
  await Promise.all([page.waitForEvent("load"), press(page, name)]);
  await sees(page, "The policy is changed");
}

test("an agent's page changes its level, tools, folders and routines, makes a key, and freezes it", async (t) => {
  const acme = await Company.start(t);
  await acme.patch({ routines: { digest: { agent: "inbox" } } });
  const page = await acme.signIn("olivia", "/agent?name=inbox");
  await page.getByRole("radio", { name: /^unlimited/ }).check();
  await press(page, "Set level");
  await sees(page, "confirm it to go on");
  await page.goto("/agent?name=inbox");
  await page.getByRole("radio", { name: /^unlimited/ }).check();
  await page.getByLabel("Unlimited removes the stop line").check();
  await change(page, "Set level");
  await page.getByLabel("Action or connector").fill("sms");
  await page.getByLabel("Setting").selectOption("off");
  await change(page, "Set");
  assert.match(await page.locator("#ask tr", { hasText: "sms.send" }).innerText(), /deny/);
  await page.getByLabel("Folders, one").fill("/srv/a\n\n /srv/b ");
  await change(page, "Save folders");
  await page.getByLabel("Allowed actions").fill("mail.send");
  await change(page, "Save allowed actions");
  await change(page, "Freeze");
  const { agents, routines } = await acme.policy();
  assert.deepEqual(agents.inbox, {
    keeper: "maya",
    level: "unlimited",
    tools: { sms: "off" },
    folders: ["/srv/a", "/srv/b"],
    frozen: true,
  });
  assert.deepEqual(routines.digest.allow, ["mail.send"]);

  await press(page, "Make a key");
  const key = (await page.locator("#key").innerText()).split("=")[1];
  assert.deepEqual((await acme.sayso(["call", "mail.list"], { key })).reasons, ["frozen"]);
  await page.goto("/activity?kind=key_created");
  await sees(page, "a session made this lasting key");
});

test("the editor shows a mistake at its line and the diff before applying, and keeps others' changes", async (t) => {
  const acme = await Company.start(t);
  const page = await acme.signIn("olivia", "/policy/edit");
  const source = page.getByLabel("The whole policy");
  const text = await source.inputValue();
  await source.fill(`rules:\n  r: {then: allow, acton: crm.get}\n${text}`);
  await press(page, "Review changes");
  await sees(page, /line 2.*did you mean `action`/i);
  assert.match(await page.locator(".wrong").innerText(), /acton/);
  await source.fill((await source.inputValue()).replace("acton", "action"));
  await acme.patch({ agents: { coder: { frozen: true } } });
  await press(page, "Review changes");
  await page.locator("ins", { hasText: "crm.get" }).waitFor();
  assert.equal((await acme.policy()).rules, undefined);
  await change(page, "Apply these changes");
  const { rules, agents } = await acme.policy();
  assert.deepEqual([rules.r.action, agents.coder.frozen], ["crm.get", true]);
  await page.goto("/policy/history?version=2");
  await change(page, /Go back to this version/);
  assert.equal((await acme.policy()).rules, undefined);
});

test("a delegate finds the cards of somebody who is away", async (t) => {
  const acme = await Company.start(t);
  await acme.call("inbox", "mail.send", MAIL);
  const [finn, olivia] = [await acme.signIn("finn"), await acme.signIn("olivia", "/policy")];
  await sees(finn, "Nothing waits for you");
  await olivia.getByRole("combobox", { name: "Delegate" }).selectOption("finn");
  await olivia.getByLabel("Until").fill("2999-01-01");
  await change(olivia, "Delegate");
  await sees(finn, "1 card waits for you");
});
