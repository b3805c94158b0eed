// A call's context and the server's reply, between their plain forms and their messages.

import { create } from "@bufbuild/protobuf";
import { durationFromMs } from "@bufbuild/protobuf/wkt";

import { SaysoError, refuseUnknown } from "./errors.js";
import {
  type Facts as FactsMessage,
  FactsSchema,
  Outcome as OutcomeCode,
  Verdict as VerdictCode,
} from "./gen/sayso/v1/call_pb.js";
import { type CheckRequest, CheckRequestSchema, type CheckResponse } from "./gen/sayso/v1/gate_pb.js";
import { type Decimal, stringifyJson } from "./json.js";

export type Verdict = "allow" | "deny" | "ask";
/** `failed` means that the action certainly had no effect. */
export type Outcome = "succeeded" | "failed" | "unknown";

/** For an action whose arguments lack them. */
export interface Facts {
  amount?: number | bigint | string | Decimal;
  currency?: string;
  to?: string[];
}

/** What the program knows about a call. None of it may come from the model. */
export interface Context {
  /** The person it acts for; by default the agent's keeper. */
  requester?: string;
  /** Who started the turn; by default `other`. */
  origin?: "direct" | "phone" | "routine" | "webhook" | "other";
  /** The job or conversation. */
  task?: string;
  /** Addresses already in the conversation. */
  thread?: string[];
  routine?: string;
  instructions?: string;
  cwd?: string;
  home?: string;
  facts?: Facts;
  project?: string;
  channel?: string;
  /** Nobody can wait: an ask becomes deny `cannot_wait`. */
  unattended?: boolean;
  /** Approvers may edit the arguments. On by default, except for `check` and `wait`. */
  editable?: boolean;
  batch?: string;
  why?: string;
  priority?: boolean;
  /** Shortens the card's life. */
  expiresInMs?: number;
  metadata?: Record<string, string>;
}

export interface Options extends Context {
  /** Stops the wait. The card stays open. */
  signal?: AbortSignal;
  /** Hears of the card, if the call has to wait for one. */
  onAsk?: (reply: Reply) => unknown;
}

export interface CallOptions extends Options {
  /** The framework's id for this call, so that a replayed step never acts twice. */
  id?: string;
}

export interface Reply<A = unknown> {
  verdict: Verdict;
  /** Such as `level`, `spend` or `approved`. */
  reasons: string[];
  /** For the model: what happened, and what to do or not to do next. */
  message: string;
  id: string;
  attempt: string;
  card: string | undefined;
  /** What to run on an allow. */
  args: A;
  /** An approver changed `args`. */
  edited: boolean;
  /** With `already_claimed`: what was reported of the earlier run. */
  outcome: Outcome | undefined;
  result: string;
}

export const OPTIONS: ReadonlySet<string> = new Set<keyof Options>([
  "requester",
  "origin",
  "task",
  "thread",
  "routine",
  "instructions",
  "cwd",
  "home",
  "facts",
  "project",
  "channel",
  "unattended",
  "editable",
  "batch",
  "why",
  "priority",
  "expiresInMs",
  "metadata",
  "signal",
  "onAsk",
]);
export const CALL_OPTIONS: ReadonlySet<string> = new Set([...OPTIONS, "id"]);
const FACTS = new Set(["amount", "currency", "to"]);

const VERDICTS = new Map<VerdictCode, Verdict>([
  [VerdictCode.ALLOW, "allow"],
  [VerdictCode.DENY, "deny"],
  [VerdictCode.ASK, "ask"],
]);
const OUTCOMES = new Map<OutcomeCode, Outcome>([
  [OutcomeCode.SUCCEEDED, "succeeded"],
  [OutcomeCode.FAILED, "failed"],
  [OutcomeCode.UNKNOWN, "unknown"],
]);

/** Later layers win wherever they say something, and `metadata` adds up. */
export function merge<T extends Options>(...layers: (T | undefined)[]): T {
  const merged: Record<string, unknown> = {};
  for (const layer of layers) {
    for (const [name, value] of Object.entries(layer ?? {}) as [string, unknown][]) {
      if (value === undefined) continue;
      merged[name] = name === "metadata" ? { ...(merged[name] as object), ...(value as object) } : value;
    }
  }
  return merged as T;
}

export function factsOf(facts: Facts | undefined): FactsMessage | undefined {
  if (!facts) return undefined;
  refuseUnknown(facts, FACTS);
  const { amount = "", currency, to = [] } = facts;
  return create(FactsSchema, {
    amount: typeof amount === "string" ? amount : stringifyJson(amount),
    currency,
    to: list(to, "facts.to"),
  });
}

function list(items: string[], name: string): string[] {
  if (!Array.isArray(items)) throw new SaysoError(`\`${name}\` must be a list`);
  return [...items];
}

/** A call keeps this `id` and `attempt` through every retry, so a lost reply costs nothing. */
export function requestOf(action: string, argsJson: string, options: CallOptions): CheckRequest {
  const { id, facts, thread, expiresInMs } = options;
  if (expiresInMs !== undefined && !(expiresInMs > 0 && Number.isFinite(expiresInMs))) {
    throw new SaysoError("`expiresInMs` must be a number above 0");
  }
  return create(CheckRequestSchema, {
    ...options,
    action,
    argsJson,
    id: id || crypto.randomUUID(),
    attempt: crypto.randomUUID(),
    facts: factsOf(facts),
    thread: thread && list(thread, "thread"),
    expiresIn: expiresInMs === undefined ? undefined : durationFromMs(expiresInMs),
  });
}

export function verdictOf(code: VerdictCode | undefined): Verdict {
  const verdict = VERDICTS.get(code ?? VerdictCode.UNSPECIFIED);
  if (!verdict) throw new SaysoError("the server sent a verdict that this SDK does not know; upgrade it");
  return verdict;
}

export function outcomeCode(outcome: Outcome): OutcomeCode {
  for (const [code, word] of OUTCOMES) if (word === outcome) return code;
  throw new SaysoError(`\`${outcome}\` is not an outcome; choose from ${[...OUTCOMES.values()].join(", ")}`);
}

export function replyOf<A>({ id, attempt }: CheckRequest, response: CheckResponse, args: A): Reply<A> {
  const { reasons, message, result } = response;
  const [verdict, outcome] = [verdictOf(response.verdict), OUTCOMES.get(response.outcome)];
  const [card, edited] = [response.card || undefined, response.argsJson !== ""];
  return { verdict, reasons, message, id, attempt, card, args, edited, outcome, result };
}
