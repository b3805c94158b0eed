// Reports, off the caller's path. They wait a moment and leave together, so that they share one commit
// and do not stand between a caller and its next check.
//
// A waiting report keeps the process alive. If the process exits anyway, its last act is to send them.

import { create } from "@bufbuild/protobuf";

import { type Outcome, outcomeCode } from "./call.js";
import type { Client } from "./client.js";
import { SaysoError, messageOf } from "./errors.js";
import { GateService, type ReportRequest, ReportRequestSchema } from "./gen/sayso/v1/gate_pb.js";

const GATHER_MS = 20;
/** More than this leave at once, since reports that wait long cost the garbage collector more. */
const GATHER_MAX = 64;
/** With this many on their way, callers wait for them. */
const UNSENT_MAX = 1000;
const RESULT_BYTES_MAX = 64 << 10;

/** Those that have something to send. */
const busy = new Set<Reports>();
let hearsExit = false;

export function reportOf(
  { id, attempt }: { id: string; attempt: string },
  outcome: Outcome,
  text = "",
): ReportRequest {
  const { read } = text
    ? new TextEncoder().encodeInto(text, new Uint8Array(Math.min(text.length * 3, RESULT_BYTES_MAX)))
    : { read: 0 };
  return create(ReportRequestSchema, {
    id,
    attempt,
    outcome: outcomeCode(outcome),
    result: text.slice(0, read),
  });
}

export class Reports {
  readonly #unsent = new Set<ReportRequest>();
  /** By the call's id: when its reports have arrived or been given up. */
  readonly #ends = new Map<string, Promise<unknown>>();
  #batch: { leaves: Promise<void>; timer: NodeJS.Timeout; release: () => void; size: number } | undefined;

  constructor(
    readonly client: Client,
    readonly onError: (error: SaysoError) => void,
  ) {}

  get isFull(): boolean {
    return this.#unsent.size >= UNSENT_MAX;
  }

  add(report: ReportRequest): void {
    if (!hearsExit) process.on("exit", () => busy.forEach((reports) => reports.#sendAtExit()));
    hearsExit = true;
    busy.add(this);
    this.#unsent.add(report);
    if (!this.#batch) {
      const { promise, resolve } = Promise.withResolvers<void>();
      this.#batch = {
        leaves: promise,
        release: resolve,
        size: 0,
        timer: setTimeout(() => this.#release(), GATHER_MS),
      };
    }
    const end: Promise<unknown> = this.#send(report, this.#batch.leaves, this.#ends.get(report.id)).then(
      () => this.#ends.get(report.id) === end && this.#ends.delete(report.id),
    );
    this.#ends.set(report.id, end);
    if (++this.#batch.size >= GATHER_MAX) this.#release();
  }

  /** If this call has a report on its way: sends it now, and says when it has arrived or been given up. */
  hurry(id: string): Promise<unknown> | undefined {
    const end = this.#ends.get(id);
    if (end) this.#release();
    return end;
  }

  async flush(): Promise<void> {
    this.#release();
    await Promise.all(this.#ends.values());
  }

  #release(): void {
    clearTimeout(this.#batch?.timer);
    this.#batch?.release();
    this.#batch = undefined;
  }

  async #send(
    report: ReportRequest,
    leaves: Promise<void>,
    earlier: Promise<unknown> | undefined,
  ): Promise<void> {
    try {
      await leaves;
      await earlier;
      await this.client.send(GateService.method.report, report, { repeatable: true });
    } catch (cause) {
      const error = new SaysoError(`the outcome of call ${report.id} was not recorded: ${messageOf(cause)}`, {
        cause,
      });
      queueMicrotask(() => this.onError(error));
    }
    this.#unsent.delete(report);
    if (!this.#unsent.size) busy.delete(this);
  }

  #sendAtExit(): void {
    if (this.client.sendAtExit(GateService.method.report, [...this.#unsent])) return;
    this.onError(
      new SaysoError(`the process exited, and up to ${this.#unsent.size} outcomes were not recorded`),
    );
  }
}
