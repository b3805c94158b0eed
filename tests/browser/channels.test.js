import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";

import { assertAccessible, button, Company, MAIL, press, sees } from "./harness.js";

test("an owner connects, tests and disconnects a channel, and its failure shows on the card", { timeout: 120_000 }, async (t) => {
  const statuses = [204];
  const endpoint = createServer((_, response) => response.writeHead(statuses.shift() ?? 410).end());
  await once(endpoint.listen(0, "127.0.0.1"), "listening");
  t.after(() => endpoint.close());
  const acme = await Company.start(t, "--allow-destination", "127.0.0.1");
  const page = await acme.signIn("olivia", "/channels");
  await page.locator("summary", { hasText: "webhook" }).click();
  await page.getByLabel("Where to POST").fill("<b>hooks");
  await press(page, "Connect webhook");
  await sees(page, "is not an http or https URL");
  assert.equal(await page.getByLabel("Where to POST").inputValue(), "<b>hooks");
  await page.getByLabel("Where to POST").fill(`http://127.0.0.1:${endpoint.address().port}/hook`);
  await press(page, "Connect webhook");
  const secret = await page.locator("#secret").innerText();
  assert.match(secret, /^whsec_/);
  await assertAccessible(page);
  await press(page, "Send a test");
  await sees(page, "A test message is sent");
  assert.deepEqual(statuses, []);
  assert.ok(!(await page.content()).includes(secret));

  const { card } = await acme.call("inbox", "mail.send", MAIL);
  const member = await acme.signIn("maya");
  while (!(await acme.sayso(["show", card])).failed_deliveries.length) t.signal.throwIfAborted();
  await member.goto(`/cards/${card}`);
  await sees(member, /Not delivered.*410 Gone/);
  await member.goto("/channels");
  await sees(member, "failing");
  assert.equal(await button(member, /Connect|Disconnect/).count(), 0);

  await press(page, "Disconnect");
  await sees(page, "No channels yet");
});
