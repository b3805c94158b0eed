import assert from "node:assert/strict";
import { test } from "node:test";

import { Decimal, SaysoError, parseJson, stringifyJson } from "sayso";

test("a number comes back as the plainest type that holds it exactly", () => {
  const cases = [
    ["2500", 2500],
    ["19.90", 19.9],
    ["-1.5e3", -1500],
    ["6.02e23", 6.02e23],
    ["9007199254740991", 9007199254740991],
    ["9007199254740993", 9007199254740993n],
    ["-123456789012345678901234567890", -123456789012345678901234567890n],
    ["0.10000000000000000001", new Decimal("0.10000000000000000001")],
    ["9007199254740993.0", new Decimal("9007199254740993.0")],
    ["1e400", new Decimal("1e400")],
    ["1e-400", new Decimal("1e-400")],
  ];
  for (const [text, value] of cases) assert.deepEqual(parseJson(`{"a":[${text}]}`), { a: [value] }, text);
});

test("no digit is lost on the way in and out", () => {
  let seed = 7;
  const next = (below) => (seed = (seed * 48271) % 2147483647) % below;
  const digits = () => Array.from({ length: next(25) }, () => next(10)).join("");
  for (let round = 0; round < 2000; round++) {
    const text = `${next(2) ? "-" : ""}${1 + next(9)}${digits()}${next(2) ? `.${digits()}${1 + next(9)}` : ""}`;
    assert.equal(stringifyJson(parseJson(text)), text);
  }
  assert.equal(JSON.stringify({ a: new Decimal("19.90") }), '{"a":19.90}');
});

test("edits take the types of the arguments that they replace", () => {
  const like = { big: 1n, price: new Decimal("1.0"), at: new Date(0), ids: [1n], url: new URL("http://a/") };
  const text =
    '{"big":5,"price":2.50,"at":"2030-01-01T00:00:00.000Z","ids":[2,3],"url":"http://a/","more":4}';
  assert.deepEqual(parseJson(text, like), {
    big: 5n,
    price: new Decimal("2.50"),
    at: new Date("2030-01-01"),
    ids: [2n, 3n],
    url: like.url,
    more: 4,
  });
});

test("`__proto__` is a key like any other", () => {
  const text = '{"__proto__":{"admin":true}}';
  assert.equal(parseJson(text).admin, undefined);
  assert.equal(stringifyJson(parseJson(text)), text);
});

test("what JSON would drop or change is refused by name", () => {
  const loop = {};
  loop.again = loop;
  const hidden = new (class Payee {})();
  const cases = [
    NaN,
    Infinity,
    2 ** 53,
    1.2345678901234568e24,
    new Map(),
    new Set(),
    () => {},
    Symbol(),
    [undefined],
    new Date(NaN),
    hidden,
    loop,
  ];
  for (const to of cases) {
    assert.throws(() => stringifyJson({ mail: { to } }), { name: "SaysoError", message: /`mail\.to/ });
  }
  assert.equal(stringifyJson({ cc: undefined, to: null }), '{"to":null}');
  for (const bad of ["1,200", "", "01", "1}", 5]) assert.throws(() => new Decimal(bad), SaysoError);
  assert.throws(() => parseJson('{"amount":900,'), SaysoError);
});
