// Evals: each call is put to `Explain`, which opens no card and records nothing. Only an allowed read runs.

import { create } from "@bufbuild/protobuf";

import { type Reply, type Verdict, replyOf, verdictOf } from "./call.js";
import type { Client } from "./client.js";
import { Denied } from "./errors.js";
import { Verdict as VerdictCode } from "./gen/sayso/v1/call_pb.js";
import { type CheckRequest, CheckResponseSchema, GateService } from "./gen/sayso/v1/gate_pb.js";
import { parseJson } from "./json.js";

/** The reason of a call that the simulation held back, and that the policy did not deny. */
export const SIMULATED = "simulated";

export interface SimulatedCall {
  action: string;
  args: unknown;
  /** What the server would have said. */
  verdict: Verdict;
  reasons: string[];
  /** Who could have approved it. */
  approvers: string[];
  /** It was an allowed read. */
  ran: boolean;
  /** It was a step of a proposed plan. */
  planned: boolean;
}

export interface Simulated<T> {
  value: T;
  /** In the order in which they were made. */
  calls: SimulatedCall[];
  /** Those that would have opened a card. */
  asked: SimulatedCall[];
}

export interface SimulateOptions {
  /** What a guard returns for a tool that did not run. By default, a sentence that says so. */
  standIn?: (call: { action: string; args: unknown }) => unknown;
}

export class Simulation {
  readonly #calls: (SimulatedCall | undefined)[] = [];

  constructor(readonly options: SimulateOptions) {}

  /** An allow only for what may really run, since its caller will run it. */
  async judge<A>(
    client: Client,
    call: CheckRequest,
    args: A,
    signal?: AbortSignal,
    planned = false,
  ): Promise<Reply<A>> {
    const place = this.#calls.push(undefined) - 1;
    const { explanations } = await client.send(
      GateService.method.explain,
      { call },
      { repeatable: true, signal },
    );
    // Without an action, `Explain` lists them all.
    const explanation = call.action ? explanations[0] : undefined;
    const verdict = verdictOf(explanation?.verdict);
    const { reasons = [], approvers = [], parts = [], remarks = [] } = explanation ?? {};
    const ran =
      !planned && verdict === "allow" && parts.length > 0 && parts.every(({ effect }) => effect === "read");
    this.#calls[place] = { action: call.action, args, verdict, reasons, approvers, ran, planned };
    const held = { reasons: [SIMULATED, ...reasons], message: `Simulated: ${call.action} was not run.` };
    const denied = {
      reasons,
      message: [`Not run, because it is denied (${reasons.join(", ")}).`, ...remarks].join(" "),
    };
    const response = ran
      ? { verdict: VerdictCode.ALLOW, reasons, message: "Allowed." }
      : { verdict: VerdictCode.DENY, ...(verdict === "deny" ? denied : held) };
    return replyOf(call, create(CheckResponseSchema, response), args);
  }

  /** A plan is taken as approved unless a step is denied. It runs nothing, so its allow is safe. */
  async judgePlan(
    client: Client,
    plan: CheckRequest,
    steps: Pick<CheckRequest, "action" | "argsJson" | "facts">[],
    signal?: AbortSignal,
  ): Promise<Reply<undefined>> {
    for (const step of steps) {
      const reply = await this.judge(client, { ...plan, ...step }, parseJson(step.argsJson), signal, true);
      if (reply.reasons[0] !== SIMULATED) throw new Denied(reply);
    }
    const response = {
      verdict: VerdictCode.ALLOW,
      reasons: [SIMULATED],
      message: "Simulated: the plan is taken as approved.",
    };
    return replyOf(plan, create(CheckResponseSchema, response), undefined);
  }

  async run<T>(work: () => T | PromiseLike<T>): Promise<Simulated<T>> {
    const value = await work();
    const calls = this.#calls.filter((call) => call !== undefined);
    return { value, calls, asked: calls.filter(({ verdict }) => verdict === "ask") };
  }
}
