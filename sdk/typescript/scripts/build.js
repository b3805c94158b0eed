// Builds dist/. npm runs this when the package is packed or installed from its folder, and in that case
// it does not install the folder's own dependencies first.

import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, rmSync } from "node:fs";

// The outer command's settings, such as its --prefix or --global, are not meant for this folder.
const OUTER = /^npm_config_(global|location|prefix|local_prefix|dry_run|omit|include|workspaces?)$/i;
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !OUTER.test(name)));
const node = (...words) => execFileSync(process.execPath, words, { env, stdio: ["ignore", 2, 2] });
const npm = (...words) => node(process.env.npm_execpath, ...words);

const { dependencies, devDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
if (!Object.keys(dependencies).every((name) => existsSync(`node_modules/${name}`))) {
  npm("ci", "--omit=dev", "--omit=peer", "--omit=optional", "--ignore-scripts", "--no-audit", "--no-fund");
}
rmSync("dist", { recursive: true, force: true });
const flags = ["--noCheck", "--types", "null"];
// The name `typescript` is taken by version 6, whose API typescript-eslint needs.
const COMPILER = "@typescript/native";
if (existsSync(`node_modules/${COMPILER}`)) node(`node_modules/${COMPILER}/bin/tsc`, ...flags);
else
  npm("exec", "--yes", `--package=${devDependencies[COMPILER].replace("npm:", "")}`, "--", "tsc", ...flags);
