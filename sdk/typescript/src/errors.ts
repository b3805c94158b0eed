// What can go wrong. Whichever of these a guard raises itself, the tool has not run.

import type { Reply } from "./call.js";

export interface Cause extends ErrorOptions {
  code?: string;
  reason?: string;
}

/** A request that is not valid, or that the server refused. */
export class SaysoError extends Error {
  override name = "SaysoError";
  /** The gRPC status, such as `FAILED_PRECONDITION`, if there is one. */
  readonly code: string;
  /** The reason in the server's `ErrorInfo`, such as `STALE`, if there is one. */
  readonly reason: string;

  constructor(message: string, cause: Cause = {}) {
    super(message, cause);
    this.code = cause.code ?? "";
    this.reason = cause.reason ?? "";
  }
}

/** The verdict is deny. The message is written for the model. */
export class Denied extends SaysoError {
  override name = "Denied";
  readonly reasons: string[];

  constructor(readonly reply: Reply) {
    super(reply.message);
    this.reasons = reply.reasons;
  }
}

/** No node gave an answer. The same request may succeed later. */
export class Unavailable extends SaysoError {
  override name = "Unavailable";
  /** Whether the last try certainly had no effect. */
  readonly didNothing: boolean;
  /** How long a busy server asked its caller to stay away. */
  readonly retryDelayMs: number | undefined;

  constructor(message: string, cause: Cause & { didNothing?: boolean; retryDelayMs?: number } = {}) {
    super(message, { code: "UNAVAILABLE", ...cause });
    this.didNothing = cause.didNothing ?? false;
    this.retryDelayMs = cause.retryDelayMs;
  }
}

/** Where a framework passes on only the text of an error, this start marks a {@link NothingHappened}. */
export const NOTHING_HAPPENED = "Nothing happened: ";

/** Thrown by a tool that certainly had no effect, so that the call is reported `failed` and not `unknown`. */
export class NothingHappened extends SaysoError {
  override name = "NothingHappened";

  constructor(why = "the tool did not act", options?: ErrorOptions) {
    super(NOTHING_HAPPENED + why, options);
  }
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

/** A misspelt option must not pass for an absent one. */
export function refuseUnknown(options: object, known: ReadonlySet<string>): void {
  for (const name of Object.keys(options)) {
    if (!known.has(name)) {
      throw new SaysoError(`there is no option \`${name}\`; choose from ${[...known].join(", ")}`);
    }
  }
}
