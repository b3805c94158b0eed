// What a page gets. It has no `Gate`, since an agent's key does not belong in a browser.

export { type AnswerOptions, Approver, type Seen, type Update, type WatchOptions } from "./approver.js";
export { Client, type ClientOptions, type SendOptions } from "./client.js";
export { Denied, NothingHappened, SaysoError, Unavailable } from "./errors.js";
export { type AnswerResult, type Card, CardState, Decision, Scope } from "./gen/sayso/v1/card_pb.js";
export { Decimal, parseJson, stringifyJson } from "./json.js";
