// Claude Code's tools as Sayso's actions.

import { readlinkSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";

import type { Options } from "./call.js";

export type Input = Record<string, unknown>;

export interface ToolCall {
  action: string;
  args: Input;
  context?: Options;
  /** The tool's input for arguments that an approver edited. */
  inputFor(args: Input): Input;
}

const FILES = new Map([
  ["Read", ["files.read", "file_path"]],
  ["Write", ["files.write", "file_path"]],
  ["Edit", ["files.write", "file_path"]],
  ["NotebookEdit", ["files.write", "notebook_path"]],
] as [string, [string, string]][]);
/** These keep their input as it is. */
const ACTIONS = Object.entries({
  "web.fetch": "WebFetch ReadMcpResourceTool",
  "web.search": "WebSearch",
  "documents.save": "Artifact",
  "knowledge.save": "Projects",
  "workflow.run": "RemoteTrigger",
}).map(([action, names]) => ({ action, names: names.split(" ") }));
/** They keep the agent's own notes, or talk to its user, and reach nothing else. */
const OWN_BUSINESS = new Set(
  "AskUserQuestion EnterPlanMode ExitPlanMode StructuredOutput TaskCreate TaskGet TaskList TaskOutput TaskUpdate TodoWrite ToolSearch".split(
    " ",
  ),
);
/** An MCP server of one of these names must not pass for the connector. */
const BUILT_IN = new Set(["agents", "claude", "files", "host", "sayso", "screen", "shell", "web"]);
const LINKS_MAX = 40;

/** Where a path leads through its links, even if the file, or a link's target, does not exist yet. */
function real(path: string, links = 0): string {
  try {
    return realpathSync.native(path);
  } catch (error) {
    if (links > LINKS_MAX || dirname(path) === path) throw error;
  }
  const folder = real(dirname(path), links);
  const inFolder = join(folder, basename(path));
  let target: string;
  try {
    target = readlinkSync(inFolder);
  } catch {
    return inFolder;
  }
  // Not joined, which would fold a `..` that comes after a link.
  return real(isAbsolute(target) ? target : `${folder}/${target}`, links + 1);
}

const textOf = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);

export const asItIs = (action: string, input: Input): ToolCall => ({
  action,
  args: input,
  inputFor: (args) => args,
});

export const isOwnBusiness = (name: string): boolean => OWN_BUSINESS.has(name);

export function toolCall(name: string, input: Input, cwd: string): ToolCall {
  const home = homedir();
  const place = (): Options => ({ cwd: real(cwd), home });
  // What is not text stays as it is, and the server finds it unreadable.
  const locate = (path: unknown, from = cwd): unknown =>
    typeof path === "string"
      ? real(
          resolve(
            from,
            path.trim().replace(/^~(?=\/|$)/, () => home),
          ),
        )
      : path;

  const file = FILES.get(name);
  if (file) {
    const [action, key] = file;
    const { [key]: path, ...rest } = input;
    const inputFor = ({ path, ...rest }: Input): Input => ({ ...rest, [key]: path });
    return { action, args: { ...rest, path: locate(path) }, context: place(), inputFor };
  }
  if (name === "Glob" || name === "Grep") {
    const folder = locate(input.path ?? cwd);
    const glob = name === "Glob" ? input.pattern : input.glob;
    const path = glob === undefined ? folder : [folder, locate(glob, String(folder))];
    return { ...asItIs("files.read", { ...input, path }), context: { ...place(), editable: false } };
  }
  if (name === "Bash" || (name === "Monitor" && input.ws === undefined)) {
    // A model words its description anew each time, which would make each try another call.
    const { description, ...args } = input;
    return {
      action: "shell.run",
      args,
      context: { ...place(), why: textOf(description) },
      inputFor: (args) => ({ ...args, description }),
    };
  }
  if (name === "Agent" || name === "Task") {
    const { subagent_type: agent = "a sub-agent", prompt: message, description, ...rest } = input;
    return {
      ...asItIs("agents.handoff", { ...rest, agent, message }),
      context: { editable: false, why: textOf(description) },
    };
  }
  const [, server, tool] = /^mcp__(.+?)__(.+)$/.exec(name) ?? [];
  if (server) return asItIs(`${BUILT_IN.has(server) ? "mcp_" : ""}${server}.${tool}`, input);
  return asItIs(ACTIONS.find(({ names }) => names.includes(name))?.action ?? `claude.${name}`, input);
}
