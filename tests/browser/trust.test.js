// Suggestions, backtests in the editor, observations, tightenings and saved scenarios.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

import { Company, MAIL, assertAccessible, button, press, sees } from "./harness.js";

/** The page fits a desk in light and a phone in dark, and is accessible. */
async function looksRight(page, name) {
  for (const [size, width, colorScheme] of [
    ["phone", 375, "dark"],
    ["desk", 1280, "light"],
  ]) {
    await page.setViewportSize({ width, height: 860 });
    await page.emulateMedia({ colorScheme });
    const folder = process.env.SAYSO_TEST_SCREENSHOTS;
    if (folder) await page.screenshot({ path: `${folder}/${size}-${name}.png`, fullPage: true, caret: "initial" });
    assert.ok((await page.evaluate(() => document.documentElement.scrollWidth)) <= width, `${name} is too wide`);
    await assertAccessible(page);
  }
}

test("history tunes the policy", async (t) => {
  const acme = await Company.start(t);
  await acme.patch({ agents: { books: { observe_until: "2999-01-01" } } });
  const denied = await acme.call("inbox", "mail.send", { ...MAIL, subject: "<script>alert(1)</script>" });
  await acme.sayso(["deny", denied.card]);
  const updates = Array.from({ length: 10 }, (_, n) => acme.call("inbox", "crm.update", { n }));
  await acme.sayso(["approve", ...(await Promise.all(updates)).map(({ card }) => card)]);
  await acme.call("books", "pay.transfer", { payee: "Inkwell", amount: 250, currency: "USD" });
  await acme.call("coder", "files.write", { path: "/srv/app/notes.md" });
  const page = await acme.signIn("olivia");

  await t.test("a viewer gets no control, and a member only their own history", async () => {
    const vic = await acme.signIn("vic", "/policy/suggestions");
    await sees(vic, "Let inbox run crm.update without asking");
    assert.equal(await vic.locator("main form[method=post]").count(), 0);
    await sees(await acme.signIn("mel", "/policy/suggestions"), "No suggestions");
  });

  await t.test("the editor leads with what a person denied, before anything is applied", async () => {
    await page.goto("/policy/edit");
    const source = page.getByLabel("The whole policy");
    await source.fill(`tools: {mail: auto, files: always_ask}\n${await source.inputValue()}`);
    await press(page, "Review changes");
    await sees(page, "denied by olivia");
    await sees(page, "<script>alert(1)</script>");
    assert.deepEqual(await page.locator("main h3").allInnerTexts(), [
      "Denied by a person, and would now run · 1",
      "Newly allowed · 1",
      "Newly asked · 1",
    ]);
    await looksRight(page, "backtest");
    assert.equal((await acme.policy()).tools, undefined);
  });

  await t.test("the observation report says whom it would have asked", async () => {
    await page.getByRole("link", { name: "Observed" }).click();
    await sees(page, "owner (olivia)");
    await looksRight(page, "observed");
  });

  await t.test("a suggestion shows its evidence, and is dismissed or accepted", async () => {
    await page.getByRole("link", { name: "Suggestions" }).click();
    const rule = page.locator(".suggestion", { hasText: "Let inbox run" });
    await rule.getByText("10 approvals in a row").click();
    assert.equal(await rule.getByText("approved by olivia").count(), 10);
    assert.equal(await rule.locator(".figure").innerText(), "10 fewer cards a week");
    await looksRight(page, "suggestions");
    await button(page.locator(".suggestion", { hasText: "from the level ask to auto" }), "Dismiss").click();
    await sees(page, "It will not be suggested again");
    assert.equal(await page.locator(".suggestion").count(), 1);
    await press(page, "Accept");
    await sees(page, "No suggestions");
    assert.deepEqual((await acme.call("inbox", "crm.update", { n: 10 })).reasons, ["allow_rule"]);
  });

  await t.test("an entry is saved as a scenario, and tightens the policy", async () => {
    await page.goto("/activity?agent=coder");
    await page.getByRole("link", { name: "I wish I had reviewed this" }).click();
    await sees(page, "Lower coder to the level strict");
    await looksRight(page, "tighten");
    const folder = mkdtempSync(join(tmpdir(), "sayso-scenario-"));
    t.after(() => rmSync(folder, { recursive: true }));
    const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Save as a scenario").click()]);
    const file = join(folder, download.suggestedFilename());
    await download.saveAs(file);
    writeFileSync(join(folder, "policy.yaml"), JSON.stringify(await acme.policy()));
    assert.equal((await acme.sayso(["policy", "test", file])).passed, 1);
    await press(page, "Add the rule");
    await sees(page, "The policy is changed");
    assert.deepEqual((await acme.call("coder", "files.write", { path: "/srv/app/notes.md" })).reasons, ["ask_rule"]);
  });
});
