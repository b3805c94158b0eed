// What the transports of Node and of a browser have in common: their interface, and the server's errors.

import { type DescMessage, type DescMethod, type Message, fromBinary } from "@bufbuild/protobuf";
import { type Any, anyUnpack, durationMs } from "@bufbuild/protobuf/wkt";
import { base64Decode } from "@bufbuild/protobuf/wire";

import { SaysoError, Unavailable, messageOf } from "./errors.js";
import { ErrorInfoSchema, RetryInfoSchema, StatusSchema } from "./gen/status_pb.js";

export type Rpc = DescMethod & { input: DescMessage; output: DescMessage };

/** One node, with one key. Its failures are {@link SaysoError}s, and it tries nothing twice. */
export interface Wire {
  unary(rpc: Rpc, request: Message, limitMs: number, signal?: AbortSignal): Promise<Message>;
  stream(rpc: Rpc, request: Message, signal: AbortSignal): AsyncIterable<Message>;
  /** Blocks until the requests are answered, for a process that is exiting. Says whether all were. */
  sendAtExit?(rpc: Rpc, requests: Message[]): boolean;
}

export interface Platform {
  /** A `SAYSO_…` setting. */
  setting(name: string): string | undefined;
  open(url: string, headers: Record<string, string>, caFile: string | undefined): Wire;
}

export const CODES = (
  "OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS PERMISSION_DENIED " +
  "RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS " +
  "UNAUTHENTICATED"
).split(" ");

export function codeName(code: number): string {
  return CODES[code] ?? "UNKNOWN";
}

/** The connection broke or hung, so the outcome is unknown. */
export function interrupted(url: string, cause: unknown): Unavailable {
  return new Unavailable(`no answer from the server at ${url}: ${messageOf(cause)}`, { cause });
}

/** The error that a response's `grpc-…` headers or trailers hold. */
export function refusal(header: (name: string) => string | null | undefined): SaysoError {
  const code = codeName(Number(header("grpc-status")));
  let message = header("grpc-message") ?? code;
  let details: Any[] = [];
  try {
    message = decodeURIComponent(message);
    details = fromBinary(StatusSchema, base64Decode(header("grpc-status-details-bin") ?? "")).details;
  } catch {
    // A proxy may have cut them short. The code still holds.
  }
  const reason = details.map((detail) => anyUnpack(detail, ErrorInfoSchema)).find(Boolean)?.reason;
  const delay = details.map((detail) => anyUnpack(detail, RetryInfoSchema)).find(Boolean)?.retryDelay;
  if (code === "RESOURCE_EXHAUSTED" && delay) {
    return new Unavailable(message, { code, reason, didNothing: true, retryDelayMs: durationMs(delay) });
  }
  const isCutShort = !reason && (code === "UNKNOWN" || code === "CANCELLED" || code === "DEADLINE_EXCEEDED");
  return code === "UNAVAILABLE" || isCutShort
    ? new Unavailable(message, { reason })
    : new SaysoError(message, { code, reason });
}
