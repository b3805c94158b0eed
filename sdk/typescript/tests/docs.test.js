import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, describe, test } from "node:test";

import { CardState } from "sayso";

import { scripted } from "./agents/claude-model.js";
import { examples } from "./manual.js";
import { PACKAGE, REFUND, Server, run } from "./server.js";

const [server, stop] = [await Server.start(), new AbortController()];
// Inside the package, where the examples find it and the frameworks by name.
const folder = mkdtempSync(join(PACKAGE, ".examples-"));
const programs = examples("ts").map((example, at) => ({ ...example, file: join(folder, `${at}.ts`) }));
programs.forEach(({ file, code }) => writeFileSync(file, code));
writeFileSync(join(folder, "model.d.ts"), 'export const model: import("ai").LanguageModel;');
writeFileSync(
  join(folder, "model.js"),
  `import { scripted } from "../tests/agents/ai-model.js";
  export const { model } = scripted([[{ id: "c1", name: "refund", input: ${JSON.stringify(REFUND)} }]]);`,
);

const approving = (async () => {
  for await (const { cards = [], card } of server.owner.watch({ after: 1n, signal: stop.signal })) {
    const waits = (card) => card?.state === CardState.PENDING && card.action !== "blog.post";
    await server.owner.answer([...cards, card].filter(waits), "approve");
  }
})();

after(async () => {
  stop.abort();
  await approving.finally(() => server.end());
  rmSync(folder, { recursive: true });
});

describe("the manual's examples", { concurrency: 2 }, () => {
  test("have the right types", async () => {
    assert.ok(programs.length >= 8);
    const flags = "--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --types node".split(" ");
    const tsc = [
      join(PACKAGE, "node_modules/@typescript/native/bin/tsc"),
      ...flags,
      ...programs.map(({ file }) => file),
    ];
    await run(process.execPath, tsc, { cwd: PACKAGE }).catch(({ stdout }) => assert.fail(stdout));
  });

  for (const { heading, file, prints, code } of programs) {
    test(heading, async () => {
      const [answers, isClaude] = [code.includes("new Approver"), code.includes("guardHooks")];
      if (answers) await server.gate(heading).check("blog.post", { title: "Spring" });
      const home = mkdtempSync(join(server.home, "example-"));
      const model =
        isClaude &&
        (await scripted([
          [
            {
              id: "c1",
              name: "Agent",
              input: { description: "Look", prompt: "Look it up", run_in_background: false },
            },
          ],
          [{ id: "c2", name: "Read", input: { file_path: join(home, "rates") } }],
        ]));
      const SAYSO_TOKEN = server.keys[answers ? "olivia" : "books"];
      const env = {
        PATH: process.env.PATH,
        HOME: home,
        TMPDIR: home,
        SAYSO_URL: server.url,
        SAYSO_TOKEN,
        ...model.env,
      };
      const { stdout } = await run(process.execPath, ["--experimental-strip-types", file], {
        env,
        cwd: home,
        timeout: 120_000,
      });
      assert.equal(stdout, prints);
      // The model hands over to a sub-agent, whose read is outside the agent's folders.
      if (isClaude) assert.match(model.told.c2, /Not run, because/);
    });
  }
});
