export * from "./browser.js";
export type { CallOptions, Context, Facts, Options, Outcome, Reply, Verdict } from "./call.js";
export { Gate, type GateOptions, type GuardOptions, type Step } from "./gate.js";
export type { SimulateOptions, Simulated, SimulatedCall } from "./simulation.js";
