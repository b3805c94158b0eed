// gRPC over Node's HTTP/2. Connect keeps the connection: it opens it, pings it, and lets an idle process
// exit. The frames are written here, since a general client costs several times more for each call.

import { readFileSync } from "node:fs";
import type { ClientHttp2Stream, IncomingHttpHeaders } from "node:http2";
import { Worker } from "node:worker_threads";

import { type Message, fromBinary, toBinary } from "@bufbuild/protobuf";
import { Http2SessionManager } from "@connectrpc/connect-node";

import { SaysoError, Unavailable, messageOf } from "./errors.js";
import { type Platform, type Rpc, type Wire, interrupted, refusal } from "./wire.js";

const PREFIX_BYTES = 5;
const MESSAGE_BYTES_MAX = 64 << 20;
/** A node that hangs is found out by its pings, so a long wait for a card needs no short time-out. */
const PINGS = { pingIntervalMs: 3000, pingTimeoutMs: 3000, connectTimeoutMs: 3000 };
const EXIT_WAIT_MS = 3000;

/** Runs in a thread, while the exiting one sleeps. It is text so that a bundler leaves it whole. */
const SEND_AT_EXIT = `(async () => {
  const { url, ca, headers, frames, done } = (await import("node:worker_threads")).workerData;
  const end = (state) => Atomics.compareExchange(done, 0, 0, state) || Atomics.notify(done, 0);
  const session = (await import("node:http2")).connect(url, { ca }).on("error", () => end(2));
  const heard = [];
  const hear = ({ "grpc-status": status }) => {
    if (status && heard.push(status) === frames.length) end(heard.every((one) => one === "0") ? 1 : 2);
  };
  for (const frame of frames) {
    session.request(headers).on("response", hear).on("trailers", hear).on("error", () => end(2)).resume().end(frame);
  }
})()`;

const pathOf = (rpc: Rpc): string => `/${rpc.parent.typeName}/${rpc.name}`;

function frame(rpc: Rpc, request: Message): Buffer {
  const body = toBinary(rpc.input, request);
  const bytes = Buffer.allocUnsafe(PREFIX_BYTES + body.length);
  bytes.writeUInt32BE(body.length, bytes.writeUInt8(0));
  bytes.set(body, PREFIX_BYTES);
  return bytes;
}

/** One response, as its parts arrive. */
class Response {
  #headers: IncomingHttpHeaders = {};
  #chunks: Buffer[] = [];
  #bytes = 0;
  #wanted = PREFIX_BYTES;

  constructor(
    readonly url: string,
    readonly rpc: Rpc,
    stream: ClientHttp2Stream,
  ) {
    stream.on("response", (headers) => (this.#headers = headers));
    stream.on("trailers", (trailers: IncomingHttpHeaders) => (this.#headers = trailers));
  }

  /** The messages that this chunk completes. */
  read(chunk: Buffer): Message[] {
    if (this.#headers["content-type"]?.startsWith("application/grpc") === false) return [];
    this.#chunks.push(chunk);
    if ((this.#bytes += chunk.length) < this.#wanted) return [];
    const messages: Message[] = [];
    let rest = this.#chunks.length === 1 ? chunk : Buffer.concat(this.#chunks);
    for (;;) {
      this.#wanted = PREFIX_BYTES + (rest.length < PREFIX_BYTES ? 0 : rest.readUInt32BE(1));
      if (this.#wanted > PREFIX_BYTES + MESSAGE_BYTES_MAX) throw new Error("a message is too large");
      if (rest.length < this.#wanted) break;
      messages.push(fromBinary(this.rpc.output, rest.subarray(PREFIX_BYTES, this.#wanted)));
      rest = rest.subarray(this.#wanted);
    }
    [this.#chunks, this.#bytes] = [rest.length ? [rest] : [], rest.length];
    return messages;
  }

  /** Once the stream has closed: why it is not a success, if it is not. */
  failure(cause: unknown = "the connection closed"): SaysoError | undefined {
    const { "grpc-status": status, ":status": http = 200 } = this.#headers;
    if (status === "0") return undefined;
    if (status !== undefined) return refusal((name) => this.#headers[name]?.toString());
    if (http === 200) return interrupted(this.url, cause);
    if ([429, 502, 503, 504].includes(Number(http))) return interrupted(this.url, `HTTP ${String(http)}`);
    return new SaysoError(`${this.url} answered HTTP ${String(http)}, not gRPC; check the URL`, {
      code: "UNIMPLEMENTED",
    });
  }
}

class Http2Wire implements Wire {
  readonly #sessions: Http2SessionManager;
  readonly #headers: Record<string, string>;

  constructor(
    readonly url: string,
    headers: Record<string, string>,
    readonly ca: string | undefined,
  ) {
    this.#headers = { ...headers, "content-type": "application/grpc", te: "trailers" };
    // Node's limit of 10 MB would refuse a few large calls at once.
    const options = { ca, maxSessionMemory: 4096, settings: { initialWindowSize: 1 << 20 } };
    this.#sessions = new Http2SessionManager(url, PINGS, options);
  }

  async #open(rpc: Rpc, request: Message, signal: AbortSignal | undefined): Promise<ClientHttp2Stream> {
    const bytes = frame(rpc, request);
    try {
      const stream = await this.#sessions.request("POST", pathOf(rpc), this.#headers, {});
      if (signal) {
        const cancel = (): void => void stream.destroy(new Error("the caller gave up"));
        signal.addEventListener("abort", cancel);
        stream.on("close", () => signal.removeEventListener("abort", cancel));
        if (signal.aborted) cancel();
      }
      // Whoever reads the stream hears of its errors. One that comes later must not end the process.
      return stream.on("error", () => {}).end(bytes);
    } catch (error) {
      const cause = (error as Error).cause ?? error;
      throw new Unavailable(`cannot reach the server at ${this.url}: ${messageOf(cause)}`, {
        cause,
        didNothing: true,
      });
    }
  }

  async unary(rpc: Rpc, request: Message, limitMs: number, signal?: AbortSignal): Promise<Message> {
    const stream = await this.#open(rpc, request, signal);
    return new Promise((resolve, reject) => {
      const response = new Response(this.url, rpc, stream);
      const timer = setTimeout(() => stream.destroy(new Error(`nothing came for ${limitMs} ms`)), limitMs);
      const messages: Message[] = [];
      let cause: unknown;
      stream.on("error", (error) => (cause = error));
      stream.on("data", (chunk: Buffer) => {
        try {
          messages.push(...response.read(chunk));
        } catch (error) {
          stream.destroy(error as Error);
        }
      });
      stream.on("close", () => {
        clearTimeout(timer);
        const failure = response.failure(cause);
        if (!failure && messages[0] && messages.length === 1) resolve(messages[0]);
        else reject(failure ?? interrupted(this.url, cause ?? "it did not send one reply"));
      });
    });
  }

  async *stream(rpc: Rpc, request: Message, signal: AbortSignal): AsyncIterable<Message> {
    const stream = await this.#open(rpc, request, signal);
    const response = new Response(this.url, rpc, stream);
    let cause: unknown;
    try {
      for await (const chunk of stream) yield* response.read(chunk as Buffer);
    } catch (error) {
      cause = error;
    }
    const failure = response.failure(cause);
    if (failure) throw failure;
  }

  sendAtExit(rpc: Rpc, requests: Message[]): boolean {
    const done = new Int32Array(new SharedArrayBuffer(4));
    const headers = { ...this.#headers, ":method": "POST", ":path": pathOf(rpc) };
    const frames = requests.map((request) => new Uint8Array(frame(rpc, request)));
    const workerData = { url: this.url, ca: this.ca, headers, frames, done };
    new Worker(SEND_AT_EXIT, { eval: true, execArgv: [], env: {}, workerData }).unref();
    Atomics.wait(done, 0, 0, EXIT_WAIT_MS);
    return Atomics.load(done, 0) === 1;
  }
}

function certificates(file: string): string {
  try {
    const text = readFileSync(file, "utf8");
    if (!text.includes("-----BEGIN CERTIFICATE-----")) throw new Error("it holds no certificate in PEM");
    return text;
  } catch (cause) {
    throw new SaysoError(`cannot read the CA file ${file}: ${messageOf(cause)}`, { cause });
  }
}

export const platform: Platform = {
  setting: (name) => process.env[name]?.trim() || undefined,
  open(url, headers, caFile) {
    // An older one would fail only later, after an approval was claimed.
    if (parseInt(process.versions.node) < 26) {
      throw new SaysoError(`the SDK needs Node 26 or later, and this is ${process.version}`);
    }
    return new Http2Wire(url, headers, caFile ? certificates(caFile) : undefined);
  },
};
