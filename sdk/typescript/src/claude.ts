// The Claude Agent SDK. The gate is a `PreToolUse` hook, which unlike `canUseTool` also sees tools that are
// allowed in advance, and those of sub-agents. A hook that fails lets the tool run, so this one turns every
// error, and its own deadline, into a deny.

import type {
  HookCallback,
  HookCallbackMatcher,
  HookJSONOutput,
  PreToolUseHookInput,
} from "@anthropic-ai/claude-agent-sdk";

import { OPTIONS, type Options, type Outcome, merge } from "./call.js";
import { type Input, type ToolCall, asItIs, isOwnBusiness, toolCall } from "./claude-tools.js";
import { Denied, NOTHING_HAPPENED, messageOf, refuseUnknown } from "./errors.js";
import type { Gate } from "./gate.js";
import { isSameJson, stringifyJson } from "./json.js";
import { Permit } from "./permit.js";

/** Near the longest that a timer can run. A card's own life, a day by default, ends the wait long before. */
const HOST_TIMEOUT_S = 24 * 86_400;
const WAIT_MAX_MS = (HOST_TIMEOUT_S - 3600) * 1000;
const HOOK_OPTIONS = new Set([...OPTIONS, "actions"]);

export interface HookOptions extends Options {
  /** By a tool's name: its action, or `null` to leave it to Claude Code's own permissions. */
  actions?: Record<string, string | null>;
}

export type Hooks = Record<
  "PreToolUse" | "PostToolUse" | "PostToolUseFailure" | "PostToolBatch",
  HookCallbackMatcher[]
>;

const deny = (permissionDecisionReason: string): HookJSONOutput => ({
  hookSpecificOutput: { hookEventName: "PreToolUse", permissionDecision: "deny", permissionDecisionReason },
});

/** The `hooks` option of `query`. Tool calls go through the gate, and a deny reaches the model as text. */
export function guardHooks(gate: Gate, given: HookOptions = {}): Hooks {
  refuseUnknown(given, HOOK_OPTIONS);
  const { actions = {}, ...options } = given;
  const running = new Map<string, Permit<Input>>();

  async function admit(event: PreToolUseHookInput, signal: AbortSignal): Promise<HookJSONOutput> {
    const { tool_name: name, tool_use_id: id, session_id: task, agent_id: subagent, cwd } = event;
    const named = Object.hasOwn(actions, name) ? actions[name] : undefined;
    if (named === null || (named === undefined && isOwnBusiness(name))) return {};
    const describe = (input: Input): ToolCall =>
      named === undefined ? toolCall(name, input, cwd) : asItIs(named, input);
    const call = describe(event.tool_input as Input);
    const metadata = subagent ? { subagent: `${event.agent_type ?? ""} ${subagent}`.trim() } : undefined;
    const own = merge(options, call.context, { id, signal, metadata } as Options);
    const permit = await gate.permit(call.action, call.args, own, { task });
    if (!(permit instanceof Permit)) {
      return deny(
        typeof permit.standIn === "string" ? permit.standIn : stringifyJson(permit.standIn ?? null),
      );
    }
    const { args, edited } = permit.reply;
    const input = await permit.require("Claude Code cannot run it exactly as it was allowed", () => {
      // This is how it will get there. A link may have moved too, while the card waited.
      const input = (edited ? JSON.parse(stringifyJson(call.inputFor(args))) : event.tool_input) as Input;
      if (!isSameJson(describe(input).args, args)) throw new Error("a path or a number would differ");
      return input;
    });
    running.set(`${task} ${id}`, permit);
    const edits = edited && { updatedInput: input, additionalContext: permit.editNote };
    return { hookSpecificOutput: { hookEventName: "PreToolUse", permissionDecision: "allow", ...edits } };
  }

  async function decide(event: PreToolUseHookInput, hostSignal: AbortSignal): Promise<HookJSONOutput> {
    const deadline = new AbortController();
    const timer = setTimeout(() => deadline.abort(new Error("its card still waits")), WAIT_MAX_MS);
    try {
      return await admit(event, AbortSignal.any([hostSignal, deadline.signal, options.signal ?? []].flat()));
    } catch (error) {
      return deny(
        error instanceof Denied
          ? error.message
          : `Not run, because it could not be cleared with Sayso: ${messageOf(error)}`,
      );
    } finally {
      clearTimeout(timer);
    }
  }

  async function finish(session: string, id: string, outcome: Outcome): Promise<void> {
    const permit = running.get(`${session} ${id}`);
    running.delete(`${session} ${id}`);
    await permit?.finish(outcome);
  }

  const hook: HookCallback = async (event, _id, { signal }) => {
    switch (event.hook_event_name) {
      case "PreToolUse":
        return decide(event, signal);
      case "PostToolUse":
        await finish(event.session_id, event.tool_use_id, "succeeded");
        break;
      case "PostToolUseFailure": {
        // Only a tool in this process can have thrown it.
        const didNothing = event.mcp_server?.source === "sdk" && event.error.startsWith(NOTHING_HAPPENED);
        await finish(event.session_id, event.tool_use_id, didNothing ? "failed" : "unknown");
        break;
      }
      case "PostToolBatch":
        // What is left was allowed here and then stopped by something else, such as another hook.
        await Promise.all(
          event.tool_calls.map((call) => finish(event.session_id, call.tool_use_id, "unknown")),
        );
    }
    return {};
  };

  return {
    PreToolUse: [{ hooks: [hook], timeout: HOST_TIMEOUT_S, onFailure: "block" }],
    PostToolUse: [{ hooks: [hook] }],
    PostToolUseFailure: [{ hooks: [hook] }],
    PostToolBatch: [{ hooks: [hook] }],
  };
}
