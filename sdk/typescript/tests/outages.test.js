import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { connect, createServer as createHttp2Server } from "node:http2";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, describe, mock, test } from "node:test";

import { create, toBinary } from "@bufbuild/protobuf";
import { Approver, Gate, Unavailable } from "sayso";
import { CheckResponseSchema } from "sayso/proto/gate";

import { MOVE, PACKAGE, REFUND, Server, run, until } from "./server.js";

const shared = await Server.start();
after(() => shared.end());

async function own(test, options) {
  const server = await Server.start(options);
  test.after(() => server.end());
  return server;
}

async function listen(test, listener) {
  listener.on("connection", (socket) => test.after(() => socket.destroy()));
  await once(listener.listen(0, "127.0.0.1"), "listening");
  test.after(() => listener.close());
  return `http://127.0.0.1:${listener.address().port}`;
}

/** A node that gives every request this answer. */
const answering = (test, answer) =>
  listen(
    test,
    createHttp2Server().on("stream", (stream, headers) =>
      answer(
        stream.on("error", () => {}),
        headers,
      ),
    ),
  );

/** A node that passes each request on to the real one, and loses its reply. */
const losingReplies = (test) =>
  answering(test, (stream, headers) => {
    const session = connect(shared.url);
    stream
      .pipe(session.request(headers))
      .resume()
      .on("end", () => (session.close(), stream.destroy()));
  });

/** Where a node was. */
async function gone() {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address();
  await once(listener.close(), "close");
  return `http://127.0.0.1:${port}`;
}

/** Runs a program that has guarded three calls, and then ends like this. */
function exiting(server, task, ending) {
  const program = `import { Gate } from "sayso";
    const move = new Gate().guard("${MOVE}", () => {}, { task: ${JSON.stringify(task)} });
    await Promise.all([1, 2, 3].map((card) => move({ card })));
    ${ending}`;
  const env = { ...server.env, SAYSO_URL: server.url, SAYSO_TOKEN: server.keys.books };
  return run(process.execPath, ["--input-type=module", "--eval", program], { cwd: PACKAGE, env });
}

describe("outages", { concurrency: true }, () => {
  test("with no server, a guard gives up and its tool does not run", async () => {
    const [url, tool] = [await gone(), mock.fn()];
    const error = await new Gate({ url, token: "key" })
      .guard(
        MOVE,
        tool,
      )({})
      .catch((error) => error);
    assert.ok(error instanceof Unavailable);
    assert.match(error.message, new RegExp(`cannot reach the server at ${url}: .*ECONNREFUSED`));
    assert.equal(tool.mock.callCount(), 0);
  });

  test("a call passes dead and silent nodes, and a lost reply costs nothing", async (test) => {
    const silent = await listen(
      test,
      createServer((socket) => socket.on("error", () => {})),
    );
    const url = [await gone(), await losingReplies(test), silent, shared.url];
    const [gate, tool] = [shared.gate(test.name, { url, patienceMs: 0 }), mock.fn()];
    await gate.guard(MOVE, tool)({});
    await gate.flush();
    const kinds = (await shared.events(test.name)).map(({ kind }) => kind);
    assert.deepEqual([tool.mock.callCount(), kinds], [1, ["call_checked", "call_reported"]]);
  });

  test("an answer whose reply is lost is sent again, unless it is an edit", async (test) => {
    const url = [await losingReplies(test), shared.url];
    const approver = () => new Approver({ ...shared.as("olivia"), url });
    const ask = async (amount) => ({
      id: (await shared.gate(test.name).check("pay.refund", { ...REFUND, amount }, { editable: true })).card,
      version: 1,
    });
    await approver().answer(await ask(30000), "approve");
    const edited = await ask(40000);
    await assert.rejects(approver().answer(edited, "approve", { args: REFUND }), Unavailable);
    assert.equal((await shared.owner.card(edited.id)).version, 2);
  });

  test("no strange reply is an allow", async (test) => {
    const reply =
      (...frames) =>
      (stream) => {
        stream.respond({ "content-type": "application/grpc" }, { waitForTrailers: true });
        stream
          .on("wantTrailers", () => stream.sendTrailers({ "grpc-status": "0" }))
          .end(Buffer.concat(frames));
      };
    const verdict = (verdict) => {
      const body = toBinary(CheckResponseSchema, create(CheckResponseSchema, { verdict }));
      return Buffer.from([0, 0, 0, 0, body.length, ...body]);
    };
    const plain = (headers, body) => (stream) => (stream.respond(headers), stream.end(body));
    const cases = [
      [reply(verdict(0)), /does not know/],
      [reply(verdict(9)), /does not know/],
      [reply(), /one reply/],
      [reply(verdict(1), verdict(2)), /one reply/],
      [reply(Buffer.from([0, 255, 0, 0, 0])), /too large/],
      [plain({ "content-type": "application/grpc" }, verdict(1)), /no answer/],
      [plain({ ":status": 404, "content-type": "text/html" }, "<h1>Not found</h1>"), /HTTP 404, not gRPC/],
      [plain({ ":status": 502 }), /HTTP 502/],
    ];
    for (const [answer, message] of cases) {
      const gate = new Gate({ url: await answering(test, answer), token: "key", patienceMs: 0 });
      await assert.rejects(gate.guard(MOVE, () => assert.fail("it ran"))({}), message);
    }
  });

  test("calls that a busy server sheds are sent again", async (test) => {
    const server = await own(test, { flags: ["--max-queue", "4"] });
    const burst = (options) => {
      const gate = server.gate(test.name, options);
      return Promise.allSettled(Array.from({ length: 40 }, (_, card) => gate.check(MOVE, { card })));
    };
    await until(async () =>
      (await burst({ patienceMs: 0 })).some(
        ({ reason }) => reason instanceof Unavailable && reason.reason === "SHED",
      ),
    );
    assert.deepEqual(
      [...new Set((await burst({ patienceMs: 60_000 })).map(({ value }) => value?.verdict))],
      ["allow"],
    );
  });

  test("a wait and a watch go on through a kill and a clean restart", async (test) => {
    const [server, onBreak, onAsk] = [await own(test), mock.fn(), mock.fn()];
    const updates = server.owner.watch({ onBreak });
    const next = async () => {
      for (;;) {
        const { value } = await updates.next();
        if (value.type !== "heartbeat") return value.kind ?? value.type;
      }
    };
    assert.equal(await next(), "snapshot");
    const running = server.gate(test.name, { patienceMs: 0 }).guard("pay.refund", () => "ran", { onAsk })(
      REFUND,
    );
    await until(() => onAsk.mock.callCount());
    assert.equal(await next(), "card_opened");
    await server.restart("SIGKILL");
    // The watcher is not connected now: it reconnects only when it is read.
    await server.gate("meanwhile").check("pay.refund", REFUND);
    assert.equal(await next(), "card_opened");
    await server.restart("SIGTERM");
    await server.answer(test.name, "approve");
    assert.equal(await running, "ran");
    assert.deepEqual(
      [await next(), await next(), await next()],
      ["card_approved", "card_claimed", "call_reported"],
    );
    assert.equal(onBreak.mock.callCount(), 2);
    await updates.return();
  });

  test("a report that cannot be sent is told, and the tool's value is kept", async (test) => {
    const [server, onReportError] = [await own(test), mock.fn()];
    const gate = server.gate(test.name, { patienceMs: 0, onReportError });
    assert.equal(await gate.guard(MOVE, () => server.stop().then(() => "moved"))({}, { id: "c1" }), "moved");
    await gate.flush();
    assert.match(onReportError.mock.calls[0].arguments[0].message, /outcome of call c1 was not recorded/);
  });

  for (const ending of ["", "process.exit()", "throw new Error('a bug')"]) {
    test(`reports arrive when the program ends with \`${ending}\``, async ({ name }) => {
      const { stderr } = await exiting(shared, name, ending).catch((error) => error);
      assert.doesNotMatch(stderr, /sayso: /);
      assert.deepEqual(await shared.outcomes(name), ["succeeded", "succeeded", "succeeded"]);
    });
  }

  test("TLS takes the certificate that it was told to trust, and no other", async (test) => {
    const cwd = mkdtempSync(join(tmpdir(), "sayso-tls-"));
    test.after(() => rmSync(cwd, { recursive: true }));
    const leaf =
      "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
    for (const [name, more] of [
      ["ca", ""],
      ["other", ""],
      ["tls", leaf],
    ]) {
      const words = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} -keyout ${name}.key -out ${name}.crt ${more}`;
      await run("openssl", words.trim().split(" "), { cwd });
    }
    const [SAYSO_TLS_CERT, SAYSO_TLS_KEY, SAYSO_CA_FILE] = ["tls.crt", "tls.key", "ca.crt"].map((name) =>
      join(cwd, name),
    );
    const server = await own(test, { env: { SAYSO_TLS_CERT, SAYSO_TLS_KEY, SAYSO_CA_FILE } });
    assert.match(server.url, /^https:/);
    assert.equal((await exiting(server, test.name, "process.exit()")).stderr, "");
    assert.equal((await server.outcomes(test.name)).length, 3);
    for (const caFile of [undefined, join(cwd, "other.crt")]) {
      await assert.rejects(server.gate("", { caFile, patienceMs: 0 }).check(MOVE, {}), {
        name: "Unavailable",
        message: /certificate/,
      });
    }
    assert.throws(() => server.gate("", { caFile: SAYSO_TLS_KEY }), /no certificate in PEM/);
  });
});
