// gRPC-Web over a browser's `fetch`.

import type { DescMethodServerStreaming, DescMethodUnary, Message } from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";
import { createGrpcWebTransport } from "@connectrpc/connect-web";

import { SaysoError } from "./errors.js";
import { type Platform, type Wire, codeName, interrupted, refusal } from "./wire.js";

/** What Connect makes of an HTTP 401, 403 or 404, which trying again will not mend. */
const LASTING = [Code.Unauthenticated, Code.PermissionDenied, Code.Unimplemented];

function open(url: string, headers: Record<string, string>, caFile: string | undefined): Wire {
  if (caFile) throw new SaysoError("a browser chooses its own certificates; leave `caFile` out");
  const transport = createGrpcWebTransport({ baseUrl: url });
  const failure = (thrown: unknown): SaysoError => {
    const { metadata, code, rawMessage } = ConnectError.from(thrown);
    if (Number(metadata.get("grpc-status"))) return refusal((name) => metadata.get(name));
    if (!LASTING.includes(code)) return interrupted(url, rawMessage);
    return new SaysoError(`${url} answered ${rawMessage}, not gRPC-Web; check the URL`, {
      code: codeName(code),
    });
  };
  return {
    async unary(rpc, request, limitMs, signal) {
      try {
        return (await transport.unary(rpc as DescMethodUnary, signal, limitMs, headers, request)).message;
      } catch (error) {
        throw failure(error);
      }
    },
    async *stream(rpc, request, signal) {
      const requests = (async function* (): AsyncIterable<Message> {
        yield request;
      })();
      try {
        yield* (
          await transport.stream(rpc as DescMethodServerStreaming, signal, undefined, headers, requests)
        ).message;
      } catch (error) {
        throw failure(error);
      }
    },
  };
}

export const platform: Platform = {
  setting: (name) => (name === "SAYSO_URL" ? location.origin : undefined),
  open,
};
