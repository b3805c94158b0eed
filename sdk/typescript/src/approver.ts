// What a person's screen or bot does: see cards, and answer them.

import { create } from "@bufbuild/protobuf";

import { platform } from "#platform";
import { Client, type ClientOptions, Retries } from "./client.js";
import { SaysoError, Unavailable, refuseUnknown } from "./errors.js";
import {
  type AnswerResult,
  AnswerResultSchema,
  type Card,
  CardService,
  Decision,
  Scope,
} from "./gen/sayso/v1/card_pb.js";
import { argsJson } from "./json.js";
import { CODES } from "./wire.js";

const RPC = CardService.method;
/** Two heartbeats and some slack. */
const QUIET_MAX_MS = 12_000;
/** Watching again cannot help after these. */
const LASTING = ["UNAUTHENTICATED", "PERMISSION_DENIED", "NOT_FOUND", "INVALID_ARGUMENT", "UNIMPLEMENTED"];
/** What the server says of one card, and not of the request. */
const REFUSALS = ["FAILED_PRECONDITION", "PERMISSION_DENIED", "NOT_FOUND"];

const DECISIONS = {
  approve: Decision.APPROVE,
  deny: Decision.DENY,
  revise: Decision.REVISE,
  cancel: Decision.CANCEL,
};
const SCOPES = { once: Scope.ONCE, task: Scope.TASK, routine: Scope.ROUTINE, always: Scope.ALWAYS };
const ANSWER_OPTIONS = new Set(["note", "scope", "similar", "args"]);
const WATCH_OPTIONS = new Set(["after", "signal", "onBreak"]);
const FILTERS = new Set(["all", "forMe", "agent", "batch"]);

/** A card as the person saw it. If it was edited since, the answer is refused as `STALE`. */
export type Seen = Pick<Card, "id" | "version">;

export interface AnswerOptions {
  note?: string;
  /** How far an approval reaches. The card's `offers` list what it takes. */
  scope?: keyof typeof SCOPES;
  /** Widens a grant for a command to its program and subcommand. */
  similar?: boolean;
  /** Edited arguments, as an object or as JSON text. */
  args?: object | string;
}

export interface WatchOptions {
  /** The `seq` of the last update that was handled. By default the watch starts with a snapshot. */
  after?: bigint;
  /** Ends the watch, without an error. */
  signal?: AbortSignal;
  /** Hears of each outage once. */
  onBreak?: (error: SaysoError) => void;
}

export type Update = { seq: bigint } & (
  | { type: "snapshot"; /** All the open cards: forget the others. */ cards: Card[] }
  | { type: "change"; /** Such as `card_opened`. */ kind: string; card: Card }
  | { type: "heartbeat" }
);

function choose<T>(choices: Record<string, T>, word: string): T {
  if (Object.hasOwn(choices, word)) return choices[word] as T;
  throw new SaysoError(`\`${word}\` is not one of ${Object.keys(choices).join(", ")}`);
}

function present<T>(value: T | undefined): T {
  if (value === undefined) throw new SaysoError("the server sent an empty reply");
  return value;
}

/** A person's handle on a server. */
export class Approver {
  readonly client: Client;

  constructor(options?: ClientOptions) {
    this.client = new Client({ person: platform.setting("SAYSO_PERSON"), ...options });
  }

  /** The open cards, oldest first. `all` adds closed ones, and `forMe` keeps those that take this person's vote. */
  async *cards(
    filter: { all?: boolean; forMe?: boolean; agent?: string; batch?: string } = {},
  ): AsyncGenerator<Card> {
    refuseUnknown(filter, FILTERS);
    let pageToken = "";
    do {
      const page = await this.client.send(RPC.listCards, { ...filter, pageToken }, { repeatable: true });
      yield* page.cards;
      pageToken = page.nextPageToken;
    } while (pageToken);
  }

  /** One card, whole even if a list or a watch had it `shortened`. */
  async card(id: string): Promise<Card> {
    return present((await this.client.send(RPC.getCard, { card: id }, { repeatable: true })).card);
  }

  /** Answers a card, and throws if that is refused. */
  answer(card: Seen, decision: keyof typeof DECISIONS, options?: AnswerOptions): Promise<AnswerResult>;
  /** Answers each card alone. The result of one that was refused has a `failure`. */
  answer(
    cards: readonly Seen[],
    decision: keyof typeof DECISIONS,
    options?: AnswerOptions,
  ): Promise<AnswerResult[]>;
  async answer(
    seen: Seen | readonly Seen[],
    decision: keyof typeof DECISIONS,
    options: AnswerOptions = {},
  ): Promise<AnswerResult | AnswerResult[]> {
    refuseUnknown(options, ANSWER_OPTIONS);
    const { note, similar, scope, args } = options;
    const cards = [seen].flat().map(({ id, version }) => ({ card: id, version }));
    if (cards.some(({ card, version }) => !card || !version)) {
      throw new SaysoError("answer a card with the `id` and the `version` that the person saw");
    }
    if (typeof args === "string" && !args.trim()) throw new SaysoError("the edited arguments are empty");
    const request = {
      cards,
      note,
      similar,
      decision: choose(DECISIONS, decision),
      scope: scope === undefined ? undefined : choose(SCOPES, scope),
      argsJson: args === undefined || typeof args === "string" ? args : argsJson(args),
    };
    if (!cards.length) return [];
    try {
      // An edit makes a new version, so it is not repeated when its outcome is unknown.
      const { results } = await this.client.send(RPC.answer, request, { repeatable: args === undefined });
      return Array.isArray(seen) ? results : present(results[0]);
    } catch (error) {
      // The server throws for a list of one, which callers should not have to expect.
      const isRefusal =
        error instanceof SaysoError && REFUSALS.includes(error.code) && error.reason !== "FORBIDDEN";
      if (!Array.isArray(seen) || cards.length > 1 || !isRefusal) throw error;
      const failure = { code: CODES.indexOf(error.code), reason: error.reason, message: error.message };
      return [create(AnswerResultSchema, { card: cards[0]?.card, failure })];
    }
  }

  /** Makes a denied, cancelled or expired card pending again. */
  async reopen(id: string, note = ""): Promise<AnswerResult> {
    return present((await this.client.send(RPC.reopen, { card: id, note })).result);
  }

  /**
   * A snapshot, then each change once and in order. After a break it resumes by itself, on any node, and
   * it throws only when trying again cannot help, as with a revoked key.
   */
  async *watch(options: WatchOptions = {}): AsyncGenerator<Update> {
    refuseUnknown(options, WATCH_OPTIONS);
    const { signal, onBreak } = options;
    let after = options.after ?? 0n;
    let retries: Retries | undefined;
    while (!signal?.aborted) {
      try {
        let cards: Card[] = [];
        for await (const { seq, item } of this.client.stream(RPC.watch, { after }, QUIET_MAX_MS, signal)) {
          [after, retries] = [seq, undefined];
          if (item.case === "change")
            yield { type: "change", seq, kind: item.value.kind, card: present(item.value.card) };
          if (item.case === "heartbeat") yield { type: "heartbeat", seq };
          if (item.case !== "snapshot") continue;
          if (item.value.first) cards = [];
          cards.push(...item.value.cards);
          if (item.value.last) yield { type: "snapshot", seq, cards };
        }
        throw new Unavailable("the stream ended");
      } catch (error) {
        if (signal?.aborted) return;
        if (!(error instanceof SaysoError) || LASTING.includes(error.code) || error.reason === "BAD_KEYS")
          throw error;
        if (error.code === "OUT_OF_RANGE") after = 0n;
        if (!retries) onBreak?.(error);
        await (retries ??= new Retries()).pause(error, signal);
      }
    }
  }
}
