// One key's connections to a server's nodes, and the retries across them. Requests go to one node until
// it fails, then to the next.

import {
  type DescMessage,
  type DescMethodServerStreaming,
  type DescMethodUnary,
  type Message,
  type MessageInitShape,
  type MessageShape,
  create,
} from "@bufbuild/protobuf";
import { base64Encode } from "@bufbuild/protobuf/wire";

import { platform } from "#platform";
import { SaysoError, Unavailable, refuseUnknown } from "./errors.js";
import { type Rpc, type Wire, interrupted } from "./wire.js";

const DEFAULT_PORT = 7420;
const PATIENCE_MS = 15_000;
/** For a server that this client has never reached: most likely it is not there. */
const FIRST_CONTACT_PATIENCE_MS = 2000;
/** How long one try may take on a node that still answers pings. */
export const USUAL_MS = 30_000;
const PAUSE_MIN_MS = 10;
/** Jitter can double it. */
const PAUSE_MAX_MS = 400;

export interface ClientOptions {
  /** One node's URL, or several: a list, or with commas between them. By default `SAYSO_URL`. */
  url?: string | readonly string[];
  /** The key. By default `SAYSO_TOKEN`. */
  token?: string;
  /** Certificates in PEM to trust for `https`, in place of Node's. By default `SAYSO_CA_FILE`. */
  caFile?: string;
  /** For a platform key: the person to act as. An `Approver` reads `SAYSO_PERSON` by default. */
  person?: string;
  /** How long after its first failure a request is still tried again. 0 tries each node once. */
  patienceMs?: number;
}
const OPTIONS = new Set(["url", "token", "caFile", "person", "patienceMs"]);

export interface SendOptions {
  /** Whether the request may be sent again when its outcome is unknown. */
  repeatable?: boolean;
  signal?: AbortSignal;
  limitMs?: number;
  patienceMs?: number;
}

function origin(url: string): string {
  if (url.includes("@"))
    throw new SaysoError("the server's URL cannot hold a user or a key; give the key apart");
  const full = url.includes("://") ? url : `http://${url}${/:\d+\/?$/.test(url) ? "" : `:${DEFAULT_PORT}`}`;
  const parsed = URL.canParse(full) ? new URL(full) : undefined;
  if (!parsed || !/^https?:$/.test(parsed.protocol) || parsed.href !== `${parsed.origin}/`) {
    throw new SaysoError(`${url} is not a server's URL; write it like http://127.0.0.1:${DEFAULT_PORT}`);
  }
  return parsed.origin;
}

function headersOf(token: string | undefined, person: string | undefined): Record<string, string> {
  if (!token)
    throw new SaysoError("no key is set; set SAYSO_TOKEN or pass `token` (`sayso key create` makes one)");
  if (!/^[!-~]+$/.test(token))
    throw new SaysoError("the key holds characters that no key has; copy it again");
  const headers = { authorization: `Bearer ${token}` };
  return person === undefined
    ? headers
    : { ...headers, "sayso-person-bin": base64Encode(new TextEncoder().encode(person)) };
}

export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, signal?.aborted ? 0 : ms);
    signal?.addEventListener("abort", wake);
  });
}

/** An unbroken run of failures, and the growing pauses between them. */
export class Retries {
  readonly since = performance.now();
  count = 0;

  pause(error: unknown, signal: AbortSignal | undefined): Promise<void> {
    const pauseMs = Math.min(PAUSE_MIN_MS * 2 ** this.count++, PAUSE_MAX_MS) * (1 + Math.random());
    return sleep(pauseMs + ((error instanceof Unavailable && error.retryDelayMs) || 0), signal);
  }
}

/** Its connections open when first used, and keep no idle process alive. */
export class Client {
  readonly patienceMs: number;
  readonly #nodes: { url: string; wire: Wire }[];
  #turn = 0;
  #hasReached = false;

  constructor(options: ClientOptions = {}) {
    refuseUnknown(options, OPTIONS);
    const given = options.url ?? platform.setting("SAYSO_URL") ?? "127.0.0.1";
    const urls = [given]
      .flat()
      .join(",")
      .split(",")
      .map((url) => url.trim())
      .filter(Boolean)
      .map(origin);
    if (!urls.length)
      throw new SaysoError(`the server's URL is empty; write it like http://127.0.0.1:${DEFAULT_PORT}`);
    const token = (options.token ?? platform.setting("SAYSO_TOKEN"))?.trim();
    const headers = headersOf(token, options.person);
    const caFile = options.caFile ?? platform.setting("SAYSO_CA_FILE");
    this.#nodes = urls.map((url) => ({ url, wire: platform.open(url, headers, caFile) }));
    this.patienceMs = options.patienceMs ?? PATIENCE_MS;
    if (!(this.patienceMs >= 0)) throw new SaysoError("`patienceMs` must be a number, 0 or more");
  }

  get #node(): { url: string; wire: Wire } {
    return this.#nodes[this.#turn % this.#nodes.length]!;
  }

  /** Calls any RPC, such as `PolicyService.method.getPolicy`, until it is answered or the patience runs out. */
  async send<I extends DescMessage, O extends DescMessage>(
    rpc: DescMethodUnary<I, O>,
    fields: MessageInitShape<I>,
    { repeatable = false, signal, limitMs = USUAL_MS, patienceMs = this.patienceMs }: SendOptions = {},
  ): Promise<MessageShape<O>> {
    const request = create(rpc.input, fields);
    // Many requests may share the caller's signal, and Node warns of one with many listeners.
    signal &&= AbortSignal.any([signal]);
    for (let retries: Retries | undefined; ;) {
      signal?.throwIfAborted();
      const turn = this.#turn;
      try {
        const response = await this.#node.wire.unary(rpc as Rpc, request, limitMs, signal);
        this.#hasReached = true;
        return response as MessageShape<O>;
      } catch (error) {
        signal?.throwIfAborted();
        this.#failed(turn, error);
        if (!(error instanceof Unavailable) || !(repeatable || error.didNothing)) throw error;
        retries ??= new Retries();
        const hasNodesLeft = error.retryDelayMs === undefined && retries.count + 1 < this.#nodes.length;
        const spentMs = performance.now() - retries.since + (error.retryDelayMs ?? 0);
        const allowedMs = this.#hasReached ? patienceMs : Math.min(patienceMs, FIRST_CONTACT_PATIENCE_MS);
        if (!hasNodesLeft && spentMs >= allowedMs) throw error;
        await retries.pause(error, signal);
      }
    }
  }

  /** Opens a stream once. It fails if nothing comes for `quietMaxMs`. */
  async *stream<I extends DescMessage, O extends DescMessage>(
    rpc: DescMethodServerStreaming<I, O>,
    fields: MessageInitShape<I>,
    quietMaxMs: number,
    signal?: AbortSignal,
  ): AsyncGenerator<MessageShape<O>> {
    const [turn, { url, wire }, own] = [this.#turn, this.#node, new AbortController()];
    const either = AbortSignal.any(signal ? [signal, own.signal] : [own.signal]);
    const listen = (): ReturnType<typeof setTimeout> => setTimeout(() => own.abort(), quietMaxMs);
    let timer = listen();
    try {
      for await (const item of wire.stream(rpc as Rpc, create(rpc.input, fields), either)) {
        clearTimeout(timer);
        this.#hasReached = true;
        yield item as MessageShape<O>;
        timer = listen();
      }
    } catch (thrown) {
      signal?.throwIfAborted();
      const error = own.signal.aborted ? interrupted(url, `nothing came for ${quietMaxMs} ms`) : thrown;
      this.#failed(turn, error);
      throw error;
    } finally {
      clearTimeout(timer);
      own.abort();
    }
  }

  /** @internal */
  sendAtExit(rpc: DescMethodUnary, requests: Message[]): boolean {
    for (const end = this.#turn + this.#nodes.length; this.#turn < end; this.#turn++) {
      if (this.#node.wire.sendAtExit?.(rpc as Rpc, requests)) return true;
    }
    return false;
  }

  #failed(turn: number, error: unknown): void {
    if (!(error instanceof SaysoError)) return;
    if (error.reason) this.#hasReached = true;
    // Of many requests that fail together, only the first moves on.
    if (error.code === "UNAVAILABLE" && turn === this.#turn) this.#turn++;
  }
}
