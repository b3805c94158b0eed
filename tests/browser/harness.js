// A real `sayso serve` with the example company on a free loopback port, and people in a real Chromium.
//
// SAYSO_TEST_BINARY and SAYSO_TEST_CHROMIUM name other programs than the debug build and `chromium`.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { after, before } from "node:test";
import { fileURLToPath } from "node:url";

import axe from "axe-core";
import { chromium } from "playwright-core";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const BINARY = process.env.SAYSO_TEST_BINARY ?? join(ROOT, "target/debug/sayso");
const ENVIRONMENT = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(SAYSO|OTEL)_/.test(name)),
);

export const MAIL = {
  to: "bo@new.example",
  cc: "maya@acme.example",
  bcc: "lily@other.example",
  subject: "Your quote",
  body: "Hello Bo,\n\n40 seats come to 4,800 USD a year.\n\nBest,\nMaya",
};

let browser;

before(async () => {
  const onPath = process.env.PATH.split(delimiter)
    .map((folder) => join(folder, "chromium"))
    .find(existsSync);
  const executablePath = process.env.SAYSO_TEST_CHROMIUM ?? onPath;
  assert.ok(executablePath, "chromium is not on the PATH; install it, or set SAYSO_TEST_CHROMIUM");
  browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
});

after(() => browser?.close());

export class Company {
  #home = mkdtempSync(join(tmpdir(), "sayso-browser-"));
  #keys = new Map();
  #contexts = [];
  #children = [];
  #faults = [];
  #flags;
  #server;

  /** It ends with the test, which fails if a script threw or the page's policy blocked something. */
  static async start(test, ...flags) {
    const company = new Company();
    company.#flags = flags;
    test.after(() => company.#end());
    await company.serve();
    await company.sayso(["apply", join(ROOT, "examples/acme.yaml")]);
    return company;
  }

  /** Starts a command that serves, and gives its process and the first thing that it says. */
  async launch(...words) {
    const options = { env: { ...ENVIRONMENT, SAYSO_HOME: this.#home }, stdio: ["ignore", "pipe", "inherit"] };
    const child = spawn(BINARY, ["--json", ...words], options);
    this.#children.push(child);
    const { value } = await createInterface(child.stdout)[Symbol.asyncIterator]().next();
    return { child, ...JSON.parse(value ?? assert.fail("the server did not start")) };
  }

  node(listen = "127.0.0.1:0") {
    return this.launch("serve", "--log", "error", "--listen", listen, ...this.#flags);
  }

  /** Starts the first node, or starts it again at its address. */
  async serve() {
    ({ child: this.#server, url: this.url } = await this.node(this.url && new URL(this.url).host));
  }

  async stop(signal = "SIGTERM") {
    if (this.#server.kill(signal)) await once(this.#server, "exit");
  }

  async #end() {
    await Promise.all(this.#contexts.map((context) => context.close()));
    await Promise.all(this.#children.map((child) => child.kill() && once(child, "exit")));
    rmSync(this.#home, { recursive: true });
    assert.deepEqual(this.#faults, []);
  }

  /** Runs a command as the owner, or with a key, and gives its JSON. */
  sayso(words, { key, input } = {}) {
    const env = { ...ENVIRONMENT, SAYSO_HOME: this.#home, ...(key && { SAYSO_TOKEN: key }) };
    return new Promise((resolve, reject) => {
      const done = (error, output) =>
        [undefined, 3, 4].includes(error?.code)
          ? resolve(JSON.parse(output))
          : reject(new Error(`${error} ${output}`));
      execFile(BINARY, ["--json", ...words], { env }, done).stdin.end(input && JSON.stringify(input));
    });
  }

  async key(kind, name) {
    if (!this.#keys.has(name))
      this.#keys.set(name, (await this.sayso(["key", "create", `--${kind}`, name])).key);
    return this.#keys.get(name);
  }

  patch(input) {
    return this.sayso(["apply", "--patch", "-"], { input });
  }

  async policy() {
    return (await this.sayso(["policy", "get"])).policy;
  }

  async call(agent, action, input, ...flags) {
    const key = await this.key("agent", agent);
    const origin = flags.includes("--origin") ? [] : ["--origin", "direct"];
    return this.sayso(["call", action, "--args", "-", "--no-wait", ...origin, ...flags], {
      key,
      input,
    });
  }

  async link(person) {
    return (await this.sayso(["console"], { key: await this.key("person", person) })).url;
  }

  /** A browser of its own that is not signed in. */
  async visitor(options) {
    const context = await browser.newContext({ baseURL: this.url, ...options });
    this.#contexts.push(context);
    const page = await context.newPage();
    page.on("pageerror", (error) => this.#faults.push(error.message));
    page.on(
      "console",
      (message) => /Content.Security.Policy/.test(message.text()) && this.#faults.push(message.text()),
    );
    return page;
  }

  async signIn(person, path, options) {
    const page = await this.visitor(options);
    await page.goto(await this.link(person));
    await press(page, "Open the console");
    await sees(page, "Sign out");
    if (path) await page.goto(path);
    return page;
  }
}

export const button = (page, name) => page.getByRole("button", { name, exact: typeof name === "string" });
export const press = (page, name) => button(page, name).first().click();
export const sees = (page, text) => page.getByText(text).filter({ visible: true }).first().waitFor();
export const connection = (page, state) => page.locator(`body[data-connection=${state}]`).waitFor();

export async function assertAccessible(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"] }));
  const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
  assert.deepEqual(
    serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`)),
    [],
    page.url(),
  );
}
