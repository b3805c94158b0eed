// The browser build in Chromium, behind a proxy that serves the page and passes the API on.
//
// SAYSO_TEST_CHROMIUM names another program than `chromium`.

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer, request as forward } from "node:http";
import { delimiter, join } from "node:path";
import { pipeline } from "node:stream";
import { after, test } from "node:test";

import { build } from "esbuild";
import { chromium } from "playwright-core";
import { CardState } from "sayso";

import { examples } from "./manual.js";
import { PACKAGE, REFUND, Server, until } from "./server.js";

const onPath = process.env.PATH.split(delimiter)
  .map((folder) => join(folder, "chromium"))
  .find(existsSync);
const executablePath = process.env.SAYSO_TEST_CHROMIUM ?? onPath;
assert.ok(executablePath, "chromium is not on the PATH; install it, or set SAYSO_TEST_CHROMIUM");

const stdin = { contents: `${examples("js")[0].code}\nexport * from "sayso";`, resolveDir: PACKAGE };
const { outputFiles } = await build({
  stdin,
  bundle: true,
  write: false,
  globalName: "sayso",
  platform: "browser",
});
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
const server = await Server.start().catch((error) => browser.close().then(() => Promise.reject(error)));

const proxy = createServer((request, response) => {
  const { url, method, headers } = request;
  if (!url.startsWith("/sayso.v1.")) return response.setHeader("content-type", "text/html").end("<body>");
  const passed = forward(server.url + url, { method, headers, agent: false }, (answer) =>
    pipeline(answer, response.writeHead(answer.statusCode, answer.headers), () => {}),
  );
  request.pipe(
    passed.on("error", () => (response.headersSent ? response.destroy() : response.writeHead(502).end())),
  );
});
await once(proxy.listen(0, "127.0.0.1"), "listening");

after(async () => {
  await Promise.all([browser.close(), server.end()]);
  proxy.close().closeAllConnections();
});

const page = await browser.newPage();
await page.goto(`http://127.0.0.1:${proxy.address().port}`);
await page.addScriptTag({ content: outputFiles[0].text });
await page.evaluate(
  (token) => void (window.approver = new window.sayso.Approver({ token })),
  server.keys.olivia,
);

test("the manual's inbox shows a card as text, and answers it", async ({ name }) => {
  const { card } = await server.gate(name).check("mail.send", { to: "bo@new.example", subject: "<script>" });
  await page.evaluate((token) => window.sayso.showInbox(token, document.body), server.keys.olivia);
  await page.getByRole("button", { name: "<script>" }).click();
  await page.getByRole("button").waitFor({ state: "detached" });
  assert.equal((await server.owner.card(card)).state, CardState.DENIED);
});

test("a page watches through a restart, and edits a call digit for digit", async ({ name }) => {
  await page.evaluate(() => {
    window.heard = [];
    void (async () => {
      for await (const { type, kind, card } of window.approver.watch({
        onBreak: () => window.heard.push("break"),
      })) {
        if (type !== "heartbeat") window.heard.push(kind ?? type);
        if (kind !== "card_opened") continue;
        const args = window.sayso.parseJson(card.calls[0].argsJson);
        await window.approver.answer(card, "approve", { args: { ...args, amount: args.amount + 2n } });
      }
    })();
  });
  const heard = () => page.evaluate(() => window.heard);
  await until(async () => (await heard()).length);
  await server.restart();
  const refund = server.gate(name).guard("pay.refund", ({ amount }) => amount);
  assert.equal(await refund({ ...REFUND, amount: 9007199254740993n }), 9007199254740995n);
  await until(async () => (await heard()).includes("call_reported"));
  assert.deepEqual((await heard()).slice(0, 3), ["snapshot", "break", "card_opened"]);
});

test("a page gets the server's reasons, and has no gate", async ({ name }) => {
  const { card } = await server.gate(name).check("crm.update", {});
  const faults = await page.evaluate(async (id) => {
    const tries = [
      window.approver.answer({ id, version: 5 }, "approve"),
      new window.sayso.Approver({ token: "wrong" }).watch().next(),
    ];
    return (await Promise.allSettled(tries)).map(
      ({ reason }) => reason instanceof window.sayso.SaysoError && reason.reason,
    );
  }, card);
  assert.deepEqual(faults, ["STALE", "UNAUTHENTICATED"]);
  assert.equal(await page.evaluate(() => window.sayso.Gate), undefined);
});
