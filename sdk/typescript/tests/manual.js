// The examples of docs/typescript.md.

import { readFileSync } from "node:fs";
import { join } from "node:path";

import { ROOT } from "./server.js";

/** Each with the heading that it stands under, and what its `prints:` comments promise. */
export function examples(language) {
  const sections = readFileSync(join(ROOT, "docs/typescript.md"), "utf8").split(/^#+ /m);
  return sections.flatMap((section) =>
    [...section.matchAll(new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\``, "gm"))].map(([, code]) => ({
      heading: section.split("\n")[0],
      code,
      prints: [...code.matchAll(/\/\/ prints: (.*\n)/g)].map(([, line]) => line).join(""),
    })),
  );
}
