// Installs the package as a newcomer does: from a fresh copy of its folder, with nothing built or installed.

import assert from "node:assert/strict";
import { cpSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { after, describe, test } from "node:test";

import { examples } from "./manual.js";
import { PACKAGE, Server, run } from "./server.js";

const server = await Server.start();
after(() => server.end());

// What `npm test` tells its children about this package is not in a newcomer's shell.
const isOuter = (name) => /^npm_(?!config_(registry|cache|userconfig)$)/.test(name);
const shell = Object.fromEntries(Object.entries(process.env).filter(([name]) => !isOuter(name)));
shell.PATH = shell.PATH.split(":")
  .filter((folder) => !folder.includes("node_modules"))
  .join(":");
const npm = (cwd, ...words) =>
  run("npm", [...words, "--no-audit", "--no-fund", "--prefer-offline"], { cwd, env: shell });

function checkout(name) {
  const folder = join(server.home, name, "typescript");
  cpSync(PACKAGE, folder, {
    recursive: true,
    filter: (path) => !/^(node_modules|dist)$/.test(relative(PACKAGE, path)),
  });
  return folder;
}

async function use(name, source) {
  const cwd = join(server.home, name, "app");
  mkdirSync(cwd);
  writeFileSync(join(cwd, "package.json"), '{"type": "module"}');
  await npm(cwd, "install", source);
  const { code, prints } = examples("ts").find(({ heading }) => heading === "Check without waiting");
  // The integrations load without their frameworks, and CommonJS can require the package.
  const imports =
    'import "sayso/ai"; import "sayso/claude"; import "sayso/proto/policy"; import "./old.cjs";';
  writeFileSync(join(cwd, "old.cjs"), 'require("sayso").Gate.name;');
  writeFileSync(join(cwd, "main.js"), imports + code);
  const env = { SAYSO_URL: server.url, SAYSO_TOKEN: server.keys.books };
  assert.equal((await run(process.execPath, ["main.js"], { cwd, env })).stdout, prints);
  assert.ok(readdirSync(join(cwd, "node_modules/sayso/dist")).includes("index.d.ts"));
}

describe("the package installs", { concurrency: true }, () => {
  test("from its folder", () => use("linked", checkout("linked")));

  test("from `npm pack`", async () => {
    const folder = checkout("packed");
    const { stdout } = await npm(folder, "pack", "--silent");
    await use("packed", join(folder, stdout.trim()));
  });
});
