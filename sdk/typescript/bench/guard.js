// Times a guard against a bare gRPC call, on a server of its own.
//
//   npm run bench -- PATH_TO_SAYSO [SECONDS_FOR_EACH_SIDE]
//
// Every side sends the same allowed write, with a new id and attempt, and the server fsyncs each. A bare
// side is one `Check` and no report. A guard's time includes its `Report`: each turn ends with `flush`.
// The sides take short turns, so that a change in the machine's speed meets them all.

import { resolve } from "node:path";

import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import grpc from "@grpc/grpc-js";
import { Outcome, Verdict } from "sayso/proto/call";
import { GateService } from "sayso/proto/gate";

import { MOVE, Server } from "../tests/server.js";

const TURNS = 9;
const RATIO_MAX = 1.5;

const [binary, seconds = "2"] = process.argv.slice(2);
if (!binary || !(Number(seconds) > 0)) {
  console.error("usage: npm run bench -- PATH_TO_SAYSO [SECONDS_FOR_EACH_SIDE]");
  process.exit(2);
}
const turnMs = (Number(seconds) * 1000) / TURNS;
const server = await Server.start({ binary: resolve(process.env.INIT_CWD ?? "", binary) });

const channel = new grpc.Client(new URL(server.url).host, grpc.credentials.createInsecure(), {
  "grpc.enable_http_proxy": 0,
  "grpc.enable_channelz": 0,
  "grpc.enable_retries": 0,
});
const metadata = new grpc.Metadata();
metadata.set("authorization", `Bearer ${server.keys.books}`);

function bare({ name, input, output }, fields) {
  const [encode, decode] = [
    (message) => Buffer.from(toBinary(input, message)),
    (bytes) => fromBinary(output, bytes),
  ];
  return new Promise((resolve, reject) =>
    channel.makeUnaryRequest(
      `/sayso.v1.GateService/${name}`,
      encode,
      decode,
      create(input, fields),
      metadata,
      (error, reply) => (error ? reject(error) : resolve(reply)),
    ),
  );
}

async function check(send, args) {
  const [id, attempt] = [crypto.randomUUID(), crypto.randomUUID()];
  const reply = await send(GateService.method.check, {
    action: MOVE,
    argsJson: JSON.stringify(args),
    id,
    attempt,
    task: "bench",
    editable: true,
  });
  if (reply.verdict !== Verdict.ALLOW) throw new Error(reply.message);
  return { id, attempt, outcome: Outcome.SUCCEEDED };
}

const gate = server.gate("bench", {
  onReportError(error) {
    throw error;
  },
});
const sides = {
  "@grpc/grpc-js, Check": (args) => check(bare, args),
  "@grpc/grpc-js, Check and Report": async (args) => bare(GateService.method.report, await check(bare, args)),
  "the SDK's connection, Check": (args) => check((rpc, fields) => gate.client.send(rpc, fields), args),
  guard: gate.guard(MOVE, () => "moved"),
};

/** Microseconds for each call. */
async function turn(call, inFlight, ms) {
  const start = performance.now();
  let count = 0;
  const caller = async () => {
    while (performance.now() - start < ms) await call({ card: count++, column: "done" });
  };
  await Promise.all(Array.from({ length: inFlight }, caller));
  await gate.flush();
  return ((performance.now() - start) * 1000) / count;
}

const median = (values) => values.toSorted((one, other) => one - other)[values.length >> 1];

try {
  for (const call of Object.values(sides)) await turn(call, 16, 4 * turnMs);
  for (const inFlight of [1, 64]) {
    const times = Object.fromEntries(Object.keys(sides).map((name) => [name, []]));
    for (let round = 0; round < TURNS; round++) {
      for (const [name, call] of Object.entries(sides)) times[name].push(await turn(call, inFlight, turnMs));
    }
    const ratio = (name) => median(times.guard.map((time, round) => time / times[name][round]));
    console.log(`\n${`${inFlight} in flight`.padEnd(34)}µs a call   guard / this`);
    for (const name of Object.keys(sides)) {
      console.log(
        name.padEnd(34) + median(times[name]).toFixed(0).padStart(9) + ratio(name).toFixed(2).padStart(15),
      );
    }
    if (ratio("@grpc/grpc-js, Check") > RATIO_MAX) {
      console.log(`The guard is over ${RATIO_MAX} times the bare call.`);
      process.exitCode = 1;
    }
  }
} finally {
  channel.close();
  await server.end();
}
