// What an agent does around an action: check, wait, run, report. Only the server judges, and no error,
// time-out or unknown verdict comes back as an allow.

import { create } from "@bufbuild/protobuf";
import { durationFromMs } from "@bufbuild/protobuf/wkt";

import {
  CALL_OPTIONS,
  type CallOptions,
  type Facts,
  OPTIONS,
  type Options,
  type Outcome,
  type Reply,
  factsOf,
  merge,
  replyOf,
  requestOf,
  verdictOf,
} from "./call.js";
import { Client, type ClientOptions, type SendOptions, USUAL_MS, sleep } from "./client.js";
import { Denied, SaysoError, refuseUnknown } from "./errors.js";
import {
  type CheckRequest,
  type CheckResponse,
  CheckResponseSchema,
  GateService,
} from "./gen/sayso/v1/gate_pb.js";
import { argsJson, parseJson, snapshot } from "./json.js";
import { Permit } from "./permit.js";
import { Reports, reportOf } from "./reports.js";
import { currentScope, within } from "./scope.js";
import { SIMULATED, type SimulateOptions, type Simulated, Simulation } from "./simulation.js";

const RPC = GateService.method;
/** How long each check of a waiting call asks the server to hold it. */
const WAIT_MS = 120_000;
/** A call whose card is open sits out an outage this long, such as a restart. */
const WAITING_PATIENCE_MS = 300_000;
/** After this many rounds the next ones are spaced, in case the server is not holding them. */
const ROUNDS_UNSPACED = 3;
const ROUND_MIN_MS = 200;

const GUARD_OPTIONS = new Set([...OPTIONS, "validate", "result"]);
const PLAN_OPTIONS = new Set([...CALL_OPTIONS, "wait"]);
const STEP = new Set(["action", "args", "facts"]);
const SIMULATE_OPTIONS = new Set(["standIn"]);
const EDITABLE: CallOptions = { editable: true };

export interface GateOptions extends Omit<ClientOptions, "person"> {
  /** For every call. A task, a guard and a call can each override it. */
  context?: Options;
  /** Hears of an outcome that could not be recorded. By default it is printed on standard error. */
  onReportError?: (error: SaysoError) => void;
}

export interface GuardOptions<R> extends Options {
  /** Throws if edited arguments do not fit the tool, as a schema's `parse` does. */
  validate?: (args: unknown) => unknown;
  /** The text to record of the tool's value, which a replay gets back. By default none is. */
  result?: (value: R) => string;
}

export interface Step {
  action: string;
  args: object;
  facts?: Facts;
}

type Ask = (request: CheckRequest, how: SendOptions) => Promise<CheckResponse>;

/** An agent's handle on a server. */
export class Gate {
  readonly client: Client;
  readonly #context: Options | undefined;
  readonly #reports: Reports;

  constructor({ context, onReportError, ...connection }: GateOptions = {}) {
    refuseUnknown(context ?? {}, OPTIONS);
    this.client = new Client(connection);
    this.#context = context;
    this.#reports = new Reports(
      this.client,
      onReportError ?? ((error) => console.error(`sayso: ${error.message}`)),
    );
  }

  /**
   * Wraps a tool so that it runs only on an allow, with the arguments that were approved, and is reported.
   * The wrapper waits for a person if it must, and throws {@link Denied} on a deny.
   */
  guard<A extends object, R>(
    action: string,
    tool: (args: A, reply: Reply<A>) => R | PromiseLike<R>,
    options: GuardOptions<R> = {},
  ): (args: A, options?: CallOptions) => Promise<R> {
    refuseUnknown(options, GUARD_OPTIONS);
    if (typeof tool !== "function" || /Generator/.test(Object.prototype.toString.call(tool))) {
      throw new SaysoError("a guard takes a function that has done its work when its promise settles");
    }
    const { validate, result, ...shared } = options;
    return async (args, own = {}) => {
      const permit = await this.permit(action, args, merge<CallOptions>(shared, own));
      if (!(permit instanceof Permit)) return permit.standIn as R;
      if (validate) await permit.validateEdits(validate);
      let value: R;
      try {
        value = await tool(permit.reply.args, permit.reply);
      } catch (error) {
        return permit.fail(error);
      }
      await permit.finish("succeeded", result && this.#text(() => result(value)));
      return value;
    };
  }

  /** Checks a call once, without waiting. On an allow, run `reply.args` and {@link report}. */
  async check<A extends object>(action: string, args: A, options: CallOptions = {}): Promise<Reply<A>> {
    return this.#check(
      action,
      argsJson(args),
      snapshot(args) as A,
      this.#options(options, CALL_OPTIONS),
      false,
    );
  }

  /** As {@link check}, but waits until the verdict is allow or deny. */
  async wait<A extends object>(action: string, args: A, options: CallOptions = {}): Promise<Reply<A>> {
    return this.#check(
      action,
      argsJson(args),
      snapshot(args) as A,
      this.#options(options, CALL_OPTIONS),
      true,
    );
  }

  /** Records how an allowed call ended. A `result` is cut to 64 KiB. */
  async report(call: { id: string; attempt: string }, outcome: Outcome, result?: string): Promise<void> {
    const report = reportOf(call, outcome, result);
    if (!currentScope().simulation) await this.client.send(RPC.report, report, { repeatable: true });
  }

  /** Withdraws one of this agent's open cards. */
  async cancel(card: string, note = ""): Promise<void> {
    if (!currentScope().simulation) await this.client.send(RPC.cancel, { card, note }, { repeatable: true });
  }

  /**
   * Puts several calls on one card, and waits for it unless `wait` is false. It runs nothing: afterwards,
   * call the guarded tools with the same arguments in the same task. Throws {@link Denied} on a deny.
   */
  async propose(
    plan: readonly Step[],
    own: CallOptions & { wait?: boolean } = {},
  ): Promise<Reply<undefined>> {
    const { wait = true, ...options } = merge<typeof own>(EDITABLE, this.#options(own, PLAN_OPTIONS));
    const request = requestOf("", "", options);
    const steps = plan.map((step) => {
      refuseUnknown(step, STEP);
      return {
        action: step.action,
        argsJson: argsJson(step.args),
        facts: factsOf(step.facts) ?? request.facts,
      };
    });
    const { simulation } = currentScope();
    if (simulation) return simulation.judgePlan(this.client, request, steps, options.signal);
    const ask: Ask = async (context, how) =>
      (await this.client.send(RPC.propose, { steps, context }, how)).response ?? create(CheckResponseSchema);
    const reply = replyOf(request, await this.#ask(ask, request, undefined, options, wait), undefined);
    if (reply.verdict === "deny") throw new Denied(reply);
    return reply;
  }

  /** Gives every call inside `work` this task, or this context. The task stays open until {@link endTask}. */
  task<T>(context: string | Options, work: () => T): T {
    const own = typeof context === "string" ? { task: context } : context;
    refuseUnknown(own, OPTIONS);
    return within({ options: merge(currentScope().options, own) }, work);
  }

  /** Forgets a task's tally, taint, refusals and grants. By default it is the task in scope. */
  async endTask(own: { task?: string; requester?: string } = {}): Promise<void> {
    const { task, requester } = this.#options(own, OPTIONS) as Options;
    await this.flush();
    if (!currentScope().simulation)
      await this.client.send(RPC.endTask, { task, requester }, { repeatable: true });
  }

  /** Runs `work` as an eval: allowed reads run, nothing else does, and no card opens. */
  async simulate<T>(work: () => T | PromiseLike<T>, options: SimulateOptions = {}): Promise<Simulated<T>> {
    refuseUnknown(options, SIMULATE_OPTIONS);
    const simulation = new Simulation(options);
    return within({ simulation }, () => simulation.run(work));
  }

  /** Waits for the reports of guards. Needed only where a process is frozen after its work, as a lambda is. */
  flush(): Promise<void> {
    return this.#reports.flush();
  }

  /**
   * The first half of a guard, for integrations: waits for an allow, or throws. `defaults` yield to every
   * other context. In a simulation, a call that must not run gets a stand-in for its value.
   */
  async permit<A extends object>(
    action: string,
    given: A,
    own: CallOptions,
    defaults?: Options,
  ): Promise<Permit<A> | { standIn: unknown }> {
    const options = merge<CallOptions>(EDITABLE, defaults, this.#options(own, CALL_OPTIONS));
    const [text, { simulation }] = [argsJson(given), currentScope()];
    const reply = await this.#check(action, text, snapshot(given) as A, options, true);
    if (simulation && reply.reasons[0] === SIMULATED) {
      const { standIn = (): string => reply.message } = simulation.options;
      return { standIn: await standIn({ action, args: reply.args }) };
    }
    if (reply.verdict !== "allow") throw new Denied(reply);
    const permit = new Permit(reply, simulation ? undefined : this.#reports);
    if (options.signal?.aborted) await permit.finish("failed");
    options.signal?.throwIfAborted();
    // A snapshot cannot copy instances of other people's classes.
    await permit.require("the call is not the one that was allowed", () => {
      if (!reply.edited && argsJson(reply.args) !== text) throw new Error("its arguments changed meanwhile");
    });
    return permit;
  }

  #options<T extends Options>(own: T, known: ReadonlySet<string>): T {
    refuseUnknown(own, known);
    return merge(this.#context as T, currentScope().options as T, own);
  }

  /** The tool has run, so a fault in describing its value must not look like the tool's own. */
  #text(describe: () => unknown): string | undefined {
    try {
      return String(describe());
    } catch (cause) {
      this.#reports.onError(
        new SaysoError("`result` threw, so the outcome is recorded without one", { cause }),
      );
      return undefined;
    }
  }

  async #check<A>(
    action: string,
    text: string,
    args: A,
    options: CallOptions,
    waits: boolean,
  ): Promise<Reply<A>> {
    if (!action) throw new SaysoError("name the action, such as `mail.send`");
    const request = requestOf(action, text, options);
    const { simulation } = currentScope();
    if (simulation) return simulation.judge(this.client, request, args, options.signal);
    // A replay is judged by how the last run ended.
    if (options.id) await this.#reports.hurry(options.id);
    try {
      const response = await this.#ask(
        (call, how) => this.client.send(RPC.check, call, how),
        request,
        args,
        options,
        waits,
      );
      return replyOf(request, response, response.argsJson ? (parseJson(response.argsJson, args) as A) : args);
    } catch (error) {
      // The check that was cut off may have been allowed. If it was not, this report is refused.
      if (options.signal?.aborted)
        void this.client.send(RPC.report, reportOf(request, "failed"), { patienceMs: 0 }).catch(() => {});
      throw error;
    }
  }

  async #ask(
    ask: Ask,
    request: CheckRequest,
    args: unknown,
    { signal, onAsk }: Options,
    waits: boolean,
  ): Promise<CheckResponse> {
    let response = await ask(request, { repeatable: true, signal });
    if (verdictOf(response.verdict) !== "ask") return response;
    await onAsk?.(replyOf(request, response, args));
    const waiting = { ...request, wait: durationFromMs(WAIT_MS) };
    const patienceMs = Math.max(this.client.patienceMs, WAITING_PATIENCE_MS);
    for (let round = 0, last = 0; waits && verdictOf(response.verdict) === "ask"; round++) {
      if (round > ROUNDS_UNSPACED) await sleep(Math.max(0, last + ROUND_MIN_MS - performance.now()));
      last = performance.now();
      response = await ask(waiting, { repeatable: true, signal, patienceMs, limitMs: USUAL_MS + WAIT_MS });
    }
    return response;
  }
}
