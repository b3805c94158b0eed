import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { createInterface } from "node:readline";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";

import { Company, MAIL, connection, press, sees } from "./harness.js";

test("a link works once, a GET does not use it, and its session ends with signing out or being disabled", async (t) => {
  const acme = await Company.start(t);
  const [link, page, late] = [await acme.link("maya"), await acme.visitor(), await acme.visitor()];
  await Promise.all([page.goto(link), late.goto(link)]);
  await press(page, "Open the console");
  await sees(page, "Nothing waits for you");
  await press(late, "Open the console");
  await sees(late, "this link was used already");

  const [cookie] = await page.context().cookies();
  assert.deepEqual([cookie.httpOnly, cookie.sameSite], [true, "Lax"]);
  assert.equal(JSON.stringify(await acme.sayso(["key", "list"])).match(/"maya"/g).length, 1);
  await press(page, "Sign out");
  await sees(page, "Continue with single sign-on");
  await assert.rejects(acme.sayso(["inbox"], { key: cookie.value }), /not known/);

  const again = await acme.signIn("maya");
  await acme.patch({ people: { maya: { disabled: true } } });
  await sees(again, "Continue with single sign-on");
  await acme.patch({ people: { maya: { disabled: null } } });
  await again.goto("/");
  assert.match(again.url(), /sign-in/);
});

test("the demo's link opens on its cards", async (t) => {
  const acme = await Company.start(t);
  const [demo, page] = [await acme.launch("demo"), await acme.visitor()];
  await page.goto(demo.console);
  await press(page, "Open the console");
  await sees(page, "3 cards wait for you");
});

test("a session works on every node", async (t) => {
  const { SAYSO_TEST_POSTGRES: postgres, SAYSO_TEST_REDIS: redis } = process.env;
  assert.ok(postgres && redis, "this test needs PostgreSQL and Redis; run it under tests/services");
  const database = `browser_${process.pid}`;
  execFileSync("psql", [postgres, "--command", `CREATE DATABASE ${database}`]);
  const acme = await Company.start(t, "--database", postgres.replace(/[^/]*$/, database), "--redis", redis);
  const second = await acme.node();
  const page = await acme.signIn("olivia");
  // One of the two holds the tenant, and the other forwards.
  for (const url of [acme.url, second.url]) {
    await page.goto(url);
    await connection(page, "live");
    await acme.call("inbox", "mail.send", { ...MAIL, subject: url });
    await page.getByRole("link", { name: url }).click();
    await press(page, "Approve once");
    await sees(page, "Approved.");
  }
});

test("only a form of this session's own pages answers a card", async (t) => {
  const acme = await Company.start(t);
  const { card } = await acme.call("inbox", "mail.send", MAIL);
  const page = await acme.signIn("olivia", `/cards/${card}`);
  const form = {
    answer: "approve",
    version: "1",
    token: await page.locator("[name=token]").first().inputValue(),
  };
  const post = async (form, headers) => (await page.request.post(page.url(), { form, headers })).status();
  assert.equal(await post({ ...form, token: "" }), 403);
  assert.equal(await post(form, { origin: "https://other.example" }), 403);
  assert.equal(await post(form, { "sec-fetch-site": "same-site" }), 403);
  const policy = (await page.request.get(page.url(), { params: form })).headers()["content-security-policy"];
  assert.ok(policy.includes("frame-ancestors 'none'") && !policy.includes("unsafe-"));
  assert.equal((await acme.sayso(["show", card])).state, "pending");
  assert.equal(await post(form), 200);
  assert.equal((await acme.sayso(["show", card])).state, "approved");
});

/** `oidc-provider-mock`, behind a relay that keeps what it is sent, since the provider ignores PKCE. */
async function startProvider(t) {
  const provider = spawn("oidc-provider-mock", ["--port", "0", "--require-nonce", "true"], {
    stdio: ["ignore", "ignore", "pipe"],
  });
  t.after(() => provider.kill("SIGKILL"));
  const port = await new Promise((resolve, reject) => {
    provider.on("error", reject).on("exit", () => reject(new Error("the provider stopped")));
    createInterface(provider.stderr).on(
      "line",
      (line) => /127\.0\.0\.1:\d+/.test(line) && resolve(line.match(/127\.0\.0\.1:(\d+)/)[1]),
    );
  });
  const sent = new Map();
  const relay = createServer(async (incoming, reply) => {
    const [{ url, method, headers }, body] = [incoming, await buffer(incoming)];
    const [path, query] = url.split("?");
    sent.set(path, { headers, fields: new URLSearchParams(query ?? body.toString()) });
    request({ host: "127.0.0.1", port, path: url, method, headers }, (got) =>
      got.pipe(reply.writeHead(got.statusCode, got.headers)),
    ).end(body);
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  t.after(() => relay.close().closeAllConnections());
  const host = `127.0.0.1:${relay.address().port}`;
  return { host, issuer: `http://${host}`, sent };
}

test("people join through a provider, and their groups there keep them current", async (t) => {
  const { host, issuer, sent } = await startProvider(t);
  const acme = await Company.start(t, "--allow-destination", host);
  const mapping = { staff: { role: "member" }, it: { role: "admin" }, money: { groups: ["finance"] } };
  await assert.rejects(
    acme.patch({ sign_in: { issuer, client_id: "sayso", mapping: { it: { role: "owner" } } } }),
    /never makes an owner/,
  );
  await acme.patch({ sign_in: { issuer, client_id: "sayso", mapping } });
  const olivia = await acme.signIn("olivia", "/policy");
  await olivia.getByLabel("Client secret").fill("FAKE-SECRET");
  await press(olivia, "Save secret");
  await sees(olivia, "The client secret is saved");
  assert.doesNotMatch(JSON.stringify([await acme.policy(), await acme.sayso(["activity"])]), /FAKE-SECRET/);

  const signIn = async (email, groups, { path = "/", email_verified = true, other } = {}) => {
    const body = JSON.stringify({ email, email_verified, groups });
    assert.ok(
      (
        await fetch(`${issuer}/users/someone`, {
          method: "PUT",
          headers: { "content-type": "application/json" },
          body,
        })
      ).ok,
    );
    const page = await acme.visitor();
    // The provider's page asks for a stylesheet from elsewhere.
    await page.route(
      (url) => url.hostname !== "127.0.0.1",
      (route) => route.abort(),
    );
    await page.goto(path);
    await press(page, "Continue with single sign-on");
    if (other) {
      await page.waitForURL(`${issuer}/**`);
      const url = new URL(page.url());
      url.searchParams.set(other, "of-another-sign-in");
      await page.goto(url.href);
    }
    await page.locator("input[name=sub]").first().fill("someone");
    await press(page, "Authorize");
    return page;
  };
  const nora = async () => (await acme.policy()).people["nora@acme.example"];

  await sees(await signIn("nora@acme.example", ["staff"], { email_verified: false }), "no verified email");
  await sees(await signIn("nora@acme.example", ["guests"]), "none of their groups");
  await sees(await signIn("nora@acme.example", ["staff"], { other: "state" }), "not begun in this browser");
  await sees(await signIn("nora@acme.example", ["staff"], { other: "nonce" }), /nonce mismatch/i);
  assert.equal(await nora(), undefined);
  await sees(await signIn("nora@acme.example", ["staff", "money"]), "Nothing waits for you");
  assert.deepEqual(await nora(), { role: "member", groups: ["finance"], email: "nora@acme.example" });
  await olivia.goto("/policy/history");
  await sees(olivia, "people.nora@acme.example");

  const [asked, redeemed] = [sent.get("/oauth2/authorize").fields, sent.get("/oauth2/token")];
  assert.equal(asked.get("code_challenge_method"), "S256");
  assert.equal(
    asked.get("code_challenge"),
    createHash("sha256").update(redeemed.fields.get("code_verifier")).digest("base64url"),
  );
  assert.equal(redeemed.headers.authorization, `Basic ${btoa("sayso:FAKE-SECRET")}`);

  const { card } = await acme.call("inbox", "mail.send", MAIL);
  await sees(await signIn("Nora@acme.example", ["it"], { path: `/cards/${card}` }), "Approve once");
  assert.deepEqual(await nora(), { role: "admin", groups: [], email: "nora@acme.example" });
  await sees(await signIn("olivia@acme.example", ["staff"]), "owner · default");

  const stranger = await acme.visitor();
  await stranger.goto("/sign-in/callback?code=a&state=b");
  await sees(stranger, "not begun in this browser");
});
