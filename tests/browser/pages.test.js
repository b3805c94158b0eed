// Every page, light and dark, at desk and phone width. SAYSO_TEST_SCREENSHOTS names a folder for their pictures.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Company, MAIL, assertAccessible, sees } from "./harness.js";

/** A morning's work at the example company, and the path of each page that shows it. */
async function populate(acme) {
  await acme.patch({
    connectors: {
      pay: { actions: { transfer: { title: "Pay {amount} to {to}" } } },
      crm: { actions: { update: { title: "Update {name} in the CRM" } } },
    },
    rules: {
      customers: { then: "allow", action: "mail.send", to: "list:customers" },
      "no-force": { then: "deny", command: "git push --force *" },
    },
    routes: { payments: { action: "pay", needs: ["group:finance", "admin"], covers: ["spend"] } },
    budgets: { suppliers: { action: "pay", limit: "2000 USD", per: "month" } },
    routines: {
      digest: { agent: "inbox", instructions: "Mail the day's summary to Maya.", allow: ["mail.send"] },
    },
    agents: { inbox: { tools: { sms: "off" } }, coder: { tools: { "files.write": "ask" } } },
  });
  const as = async (person, ...words) => acme.sayso(words, { key: await acme.key("person", person) });
  const pay = (payee, amount, ...flags) =>
    acme.call("books", "pay.transfer", { payee, amount, currency: "USD", memo: "Invoice 1042" }, ...flags);
  const paid = await pay("Northwind Hosting", 640);
  await as("fay", "approve", paid.card);
  await as("adam", "approve", paid.card);
  await pay("Northwind Hosting", 640);
  await as(
    "adam",
    "deny",
    (await acme.call("inbox", "blog.post", { title: "Prices" })).card,
    "--note",
    "Not before Monday.",
  );
  await acme.call("inbox", "mail.list", {}, "--task", "quote");
  const mail = await acme.call(
    "inbox",
    "mail.send",
    MAIL,
    "--task",
    "quote",
    "--editable",
    "--why",
    "Bo asked for a quote this morning.",
  );
  const payment = await pay(
    "Paper & Ink Ltd",
    250,
    "--priority",
    "--expires-in",
    "45m",
    "--why",
    "The invoice is due today.",
  );
  await as("fay", "approve", payment.card);
  for (const name of ["Globex", "Initech", "Umbrella"])
    await acme.call("books", "crm.update", { name, terms: "net 30" }, "--batch", "New payment terms");
  const inApp = ["--cwd", "/srv/app", "--task", "fix"];
  const shell = await acme.call(
    "coder",
    "shell.run",
    { command: "cargo test && git push origin main" },
    ...inApp,
  );
  const edit = await acme.call(
    "coder",
    "files.write",
    {
      path: "src/limits.rs",
      old_string: "// Requests\nconst MAX: u32 = 10;",
      new_string: "// Requests\nconst MAX: u32 = 100;",
    },
    ...inApp,
  );
  const steps = [
    { action: "crm.get", args: { name: "Globex" } },
    { action: "mail.send", args: MAIL },
  ];
  const plan = await acme.sayso(["propose", "-", "--no-wait"], {
    key: await acme.key("agent", "assistant"),
    input: steps,
  });
  const change = await acme.sayso(["apply", "--patch", "-"], {
    key: await acme.key("person", "maya"),
    input: { agents: { inbox: { level: "auto", folders: ["/srv/inbox", "/srv/quotes"] } } },
  });
  const cards = Object.entries({ mail, payment, shell, edit, plan, change, paid }).map(([name, { card }]) => [
    name,
    `/cards/${card}`,
  ]);
  const policy = { policy: "/policy", editor: "/policy/edit", history: "/policy/history?version=3" };
  return Object.entries({
    inbox: "/",
    ...Object.fromEntries(cards),
    activity: "/activity",
    agents: "/agents",
    agent: "/agent?name=inbox",
    ...policy,
    channels: "/channels",
  });
}

test("every page", async (t) => {
  const acme = await Company.start(t);
  const pages = await populate(acme);

  await t.test("a viewer sees it and no control", async () => {
    const page = await acme.signIn("vic");
    await sees(page, "Waiting for others · 9");
    for (const [name, path] of pages) {
      assert.equal((await page.goto(path)).status(), 200, name);
      assert.equal(await page.locator("main form[method=post]").count(), 0, name);
    }
  });

  for (const [size, viewport] of Object.entries({
    desk: { width: 1280, height: 860 },
    phone: { width: 375, height: 760 },
  })) {
    await t.test(`fits a ${size} and is accessible, light and dark`, async () => {
      const page = await acme.signIn("olivia", "/", { viewport });
      for (const [name, path] of [...pages, ["sign-in", "/sign-in"], ["missing", "/cards/c0"]]) {
        await page.goto(path);
        assert.ok(
          (await page.evaluate(() => document.documentElement.scrollWidth)) <= viewport.width,
          `${name} is too wide`,
        );
        for (const colorScheme of ["light", "dark"]) {
          await page.emulateMedia({ colorScheme });
          const folder = process.env.SAYSO_TEST_SCREENSHOTS;
          if (folder)
            await page.screenshot({
              path: `${folder}/${size}-${colorScheme}-${name}.png`,
              fullPage: true,
              caret: "initial",
            });
          await assertAccessible(page);
        }
      }
    });
  }
});
