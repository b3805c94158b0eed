// An allowed call, from its allow to its report.

import type { Outcome, Reply } from "./call.js";
import { sleep } from "./client.js";
import { NothingHappened, messageOf } from "./errors.js";
import { isSameJson, parseJson, stringifyJson } from "./json.js";
import { type Reports, reportOf } from "./reports.js";

/** How long a caller waits for a report that somebody may be looking for. It is sent on after that. */
const REPORT_WAIT_MS = 2000;

/** One that has passed through a guard says nothing of the guarded tool around that guard. */
const spent = new WeakSet<NothingHappened>();

export class Permit<A> {
  /** A simulation has no `reports`. */
  constructor(
    readonly reply: Reply<A>,
    readonly reports: Reports | undefined,
  ) {}

  /** For the model, which would otherwise believe that its own arguments ran. */
  get editNote(): string | undefined {
    const { edited, args } = this.reply;
    return edited
      ? `An approver edited this call. It ran with these arguments: ${stringifyJson(args)}`
      : undefined;
  }

  /** Waits only if a card shows the outcome, the call gives budget back, or reports are piling up. */
  async finish(outcome: Outcome, result?: string): Promise<void> {
    const { reply, reports } = this;
    reports?.add(reportOf(reply, outcome, result));
    if (reports?.isFull) {
      await reports.hurry(reply.id);
    } else if (reports && (reply.card || outcome === "failed")) {
      const over = new AbortController();
      await Promise.race([reports.hurry(reply.id), sleep(REPORT_WAIT_MS, over.signal)]);
      over.abort();
    }
  }

  /** Reports what the tool threw, and throws it on. */
  async fail(error: unknown): Promise<never> {
    const didNothing = error instanceof NothingHappened && !spent.has(error);
    if (didNothing) spent.add(error);
    await this.finish(didNothing ? "failed" : "unknown");
    throw error;
  }

  /** Ends the call as `failed`, without running it, if `test` throws. */
  async require<T>(what: string, test: () => T | PromiseLike<T>): Promise<T> {
    try {
      return await test();
    } catch (cause) {
      return this.fail(new NothingHappened(`${what}: ${messageOf(cause)}`, { cause }));
    }
  }

  /** Edits must pass the tool's schema unchanged: what it added or dropped would not have been approved. */
  async validateEdits(validate: (args: unknown) => unknown): Promise<void> {
    if (!this.reply.edited) return;
    await this.require("the approver's edits do not fit the tool", async () => {
      const before = stringifyJson(this.reply.args);
      const valid = (await validate(this.reply.args)) ?? this.reply.args;
      if (!isSameJson(valid, parseJson(before))) throw new Error("its schema would change them");
      this.reply.args = valid as A;
    });
  }
}
