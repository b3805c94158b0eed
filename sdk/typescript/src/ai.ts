// The Vercel AI SDK. The gate is inside each tool's `execute`, so nothing in a message history, and no
// approval setting of the framework, can run a tool past it.

import type { Tool, ToolSet } from "ai";

import { OPTIONS, type Options, merge } from "./call.js";
import { SaysoError, refuseUnknown } from "./errors.js";
import type { Gate } from "./gate.js";
import { Permit } from "./permit.js";

type Execute = NonNullable<Tool["execute"]>;
type ModelOutput = Awaited<ReturnType<NonNullable<Tool["toModelOutput"]>>>;
type Checked = {
  value?: unknown;
  success?: boolean;
  error?: unknown;
  issues?: readonly { message: string }[];
};
/** The kinds that `inputSchema` takes: a Standard Schema such as Zod's, the framework's own, or a lazy one. */
type Schema = { "~standard"?: { validate(value: unknown): Checked }; validate?(value: unknown): Checked };

async function validate(given: unknown, args: unknown): Promise<unknown> {
  const schema = (
    typeof given === "function" && !("~standard" in given) ? (given as () => unknown)() : given
  ) as Schema | undefined;
  const checked = await (schema?.["~standard"] ?? schema)?.validate?.(args);
  if (checked?.issues) throw new Error(checked.issues.map(({ message }) => message).join("; "));
  if (checked?.success === false) throw checked.error;
  return checked?.value;
}

const isStream = (value: unknown): value is AsyncIterable<unknown> =>
  typeof value === "object" && value !== null && Symbol.asyncIterator in value;

function withNote(output: ModelOutput, note: string | undefined): ModelOutput {
  if (note === undefined || output.type === "execution-denied") return output;
  if (output.type === "content") return { ...output, value: [{ type: "text", text: note }, ...output.value] };
  const text = typeof output.value === "string" ? output.value : JSON.stringify(output.value);
  return { type: output.type.startsWith("error") ? "error-text" : "text", value: `${note}\n\n${text}` };
}

function guardTool(gate: Gate, action: string, tool: Tool, execute: Execute, options: Options): Tool {
  /** By the input, which the framework hands to `toModelOutput` too. */
  const edits = new WeakMap<object, string>();
  const standIns = new WeakSet<object>();

  async function* run(...[input, call]: Parameters<Execute>): AsyncGenerator {
    const signal = AbortSignal.any([call.abortSignal, options.signal].filter((one) => one !== undefined));
    const own = merge({ ...options, id: call.toolCallId }, call.abortSignal && { signal });
    const permit = await gate.permit(action, input as object, own);
    if (!(permit instanceof Permit)) {
      standIns.add(input as object);
      return yield permit.standIn;
    }
    await permit.validateEdits((args) => validate(tool.inputSchema, args));
    if (permit.editNote) edits.set(input as object, permit.editNote);
    // A reader that leaves in mid-stream leaves the outcome unknown.
    let outcome: "succeeded" | "unknown" | undefined = "unknown";
    try {
      const value: unknown = execute.call(tool, permit.reply.args, call);
      yield* isStream(value) ? value : [await value];
      outcome = "succeeded";
    } catch (error) {
      outcome = undefined;
      await permit.fail(error);
    } finally {
      if (outcome) await permit.finish(outcome);
    }
  }

  async function runToEnd(...parameters: Parameters<Execute>): Promise<unknown> {
    let last: unknown;
    for await (last of run(...parameters));
    return last;
  }

  const toModelOutput: Tool["toModelOutput"] = async (result) => {
    const [input, output] = [result.input as object, result.output as unknown];
    const own = standIns.has(input) ? undefined : await tool.toModelOutput?.(result);
    const plain = (): ModelOutput =>
      typeof output === "string"
        ? { type: "text", value: output }
        : { type: "json", value: JSON.parse(JSON.stringify(output) ?? "null") as null };
    return withNote(own ?? plain(), edits.get(input));
  };

  const streams = Object.prototype.toString.call(execute) === "[object AsyncGeneratorFunction]";
  return { ...tool, execute: streams ? run : runToEnd, toModelOutput } as Tool;
}

/**
 * The same tools, each behind the gate. `actions` gives every tool its action, or is one connector's name:
 * with `"crm"`, the tool `update` is `crm.update`. A deny reaches the model as the tool's error text.
 */
export function guardTools<T extends ToolSet>(
  gate: Gate,
  tools: T,
  actions: string | Record<keyof T, string>,
  options: Options = {},
): T {
  refuseUnknown(options, OPTIONS);
  const guarded = Object.entries(tools as Record<string, Tool>).map(([name, tool]) => {
    const action = typeof actions === "string" ? `${actions}.${name}` : actions[name];
    if (typeof action !== "string") throw new SaysoError(`the tool \`${name}\` has no action; give it one`);
    if (!tool.execute)
      throw new SaysoError(`the tool \`${name}\` has no \`execute\`, so it runs where no gate can stop it`);
    return [name, guardTool(gate, action, tool, tool.execute, options)];
  });
  return Object.fromEntries(guarded) as T;
}
