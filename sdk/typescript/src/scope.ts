// What a task or a simulation hands down to every call made inside it, through any `Gate`.

import { AsyncLocalStorage } from "node:async_hooks";

import type { Options } from "./call.js";
import type { Simulation } from "./simulation.js";

export interface Scope {
  options?: Options;
  simulation?: Simulation;
}

const scopes = new AsyncLocalStorage<Scope>();

export const currentScope = (): Scope => scopes.getStore() ?? {};

export const within = <T>(scope: Scope, work: () => T): T =>
  scopes.run({ ...currentScope(), ...scope }, work);
