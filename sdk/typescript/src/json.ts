// Arguments as JSON text, with every digit kept. What JSON would drop or change is refused, since the
// tool would then run with something that the card does not show.

import { SaysoError, messageOf } from "./errors.js";

const NUMBER = /^(-?)(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;
/** Far above what a server takes by default, and well within the stack. */
const DEPTH_MAX = 512;

/** A number that keeps the digits it was written with: `new Decimal("19.90")`. */
export class Decimal {
  constructor(readonly digits: string) {
    if (typeof digits !== "string" || !NUMBER.test(digits)) {
      throw new SaysoError('a Decimal takes a number as a string, such as "19.90"');
    }
    Object.freeze(this);
  }

  toString(): string {
    return this.digits;
  }

  /** For `JSON.stringify`, which then writes the same digits. */
  toJSON(): unknown {
    return (JSON as unknown as { rawJSON(text: string): unknown }).rawJSON(this.digits);
  }
}

type Fields = Record<string, unknown>;

function hasToJson(value: unknown): value is { toJSON(): unknown } {
  return typeof value === "object" && typeof (value as Fields | null)?.toJSON === "function";
}

function isPlain(value: unknown): value is Fields {
  if (typeof value !== "object" || value === null || hasToJson(value)) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** One spelling for each value. */
function normal(text: string): string {
  const [, sign = "", whole = "", fraction = "", exponent = "0"] = NUMBER.exec(text) ?? [];
  const digits = (whole + fraction).replace(/^0+/, "");
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  return end
    ? `${sign}${digits.slice(0, end)}e${Number(exponent) - fraction.length + digits.length - end}`
    : "0";
}

/** Whether a `number` looks like a long integer that lost its last digits. `6.02e23` does not. */
function isRounded(value: number): boolean {
  const size = Math.abs(value);
  return size > Number.MAX_SAFE_INTEGER && (size < 1e21 || Number(size.toPrecision(14)) !== size);
}

function write(value: unknown, path: (string | number)[]): string {
  const refuse = (why: string): never => {
    throw new SaysoError(
      `${path.length ? `the argument \`${path.slice(0, 8).join(".")}\`` : "the value"} ${why}`,
    );
  };
  const inside = (key: string | number, item: unknown): string => {
    if (path.push(key) > DEPTH_MAX) refuse(`holds itself, or is nested more than ${DEPTH_MAX} deep`);
    const text = write(item, path);
    path.pop();
    return text;
  };
  if (typeof value === "string" || typeof value === "boolean" || value === null) return JSON.stringify(value);
  if (typeof value === "bigint" || value instanceof Decimal) return value.toString();
  if (typeof value === "number") {
    if (!Number.isFinite(value)) refuse(`is ${value}, which JSON cannot hold`);
    if (isRounded(value))
      refuse("has more digits than a JavaScript number keeps; give it as a string or a bigint");
    return String(value);
  }
  if (Array.isArray(value)) return `[${Array.from(value, (item, index) => inside(index, item)).join(",")}]`;
  if (isPlain(value)) {
    const keys = Object.keys(value).filter((key) => value[key] !== undefined);
    return `{${keys.map((key) => `${JSON.stringify(key)}:${inside(key, value[key])}`).join(",")}}`;
  }
  if (typeof value !== "object")
    return refuse(`is ${typeof value === "undefined" ? "" : "a "}${typeof value}, which JSON cannot hold`);
  if (value instanceof Date && Number.isNaN(value.getTime())) refuse("is an invalid Date");
  const shown: unknown = hasToJson(value) ? value.toJSON() : value;
  return shown === value
    ? refuse(`is a ${value.constructor.name}, which JSON cannot show; give plain data, or add toJSON`)
    : inside("toJSON()", shown);
}

/** As `JSON.stringify`, with `bigint` and {@link Decimal} as exact numbers. */
export function stringifyJson(value: unknown): string {
  return write(value, []);
}

/** Every number as a {@link Decimal}. */
function read(text: string): unknown {
  try {
    return JSON.parse(text, (_key, value: unknown, context?: { source?: string }) => {
      if (typeof value !== "number") return value;
      if (context?.source === undefined)
        throw new Error("this runtime's JSON.parse does not give the digits");
      return new Decimal(context.source);
    });
  } catch (cause) {
    throw new SaysoError(`cannot read the JSON: ${messageOf(cause)}`, { cause });
  }
}

function mapFields(fields: Fields, change: (value: unknown, key: string) => unknown): Fields {
  return Object.fromEntries(Object.keys(fields).map((key) => [key, change(fields[key], key)]));
}

/** Gives what {@link read} gave the types of `like`, wherever they can hold it exactly. */
function shape(value: unknown, like: unknown): unknown {
  if (value instanceof Decimal) {
    const { digits } = value;
    if (like instanceof Decimal) return value;
    const [number, isWhole] = [Number(digits), /^-?\d+$/.test(digits)];
    if (isWhole && (typeof like === "bigint" || !Number.isSafeInteger(number))) return BigInt(digits);
    const fits = Number.isFinite(number) && !isRounded(number) && normal(String(number)) === normal(digits);
    return fits ? number : value;
  }
  if (like instanceof Date && typeof value === "string" && new Date(value).toJSON() === value)
    return new Date(value);
  if (hasToJson(like) && isSameJson(value, like)) return like;
  if (Array.isArray(value)) {
    const items: unknown[] = Array.isArray(like) ? like : [];
    return value.map((item, index) => shape(item, items[index] ?? items[0]));
  }
  if (!isPlain(value)) return value;
  return mapFields(value, (item, key) =>
    shape(item, isPlain(like) && Object.hasOwn(like, key) ? like[key] : undefined),
  );
}

/**
 * As `JSON.parse`, but a number that a `number` cannot hold becomes a `bigint` or a {@link Decimal}.
 * Where `like` has a `bigint`, a `Decimal` or a `Date`, so has the result.
 */
export function parseJson(text: string, like?: unknown): unknown {
  return shape(read(text), like);
}

/** Whether two values are the same call's arguments: key order and the spelling of numbers aside. */
export function isSameJson(one: unknown, other: unknown): boolean {
  const canonical = (value: unknown): unknown => {
    if (value instanceof Decimal) return ["number", normal(value.digits)];
    if (Array.isArray(value)) return ["list", value.map(canonical)];
    if (!isPlain(value)) return value;
    return [
      "fields",
      Object.keys(value)
        .sort()
        .map((key) => [key, canonical(value[key])]),
    ];
  };
  const text = (value: unknown): string => JSON.stringify(canonical(read(stringifyJson(value))));
  return text(one) === text(other);
}

/** A copy of data that {@link stringifyJson} took, which later changes by its owner do not reach. */
export function snapshot(value: unknown): unknown {
  if (typeof value !== "object") return value;
  if (Array.isArray(value)) return value.map(snapshot);
  if (value instanceof Date) return new Date(value);
  return isPlain(value) ? mapFields(value, snapshot) : value;
}

/** The text of a call's arguments. */
export function argsJson(args: unknown): string {
  const text = stringifyJson(args);
  if (!text.startsWith("{"))
    throw new SaysoError("the arguments must be one object, such as `{ amount: 5 }`");
  return text;
}
