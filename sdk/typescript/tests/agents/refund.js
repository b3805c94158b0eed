// The tool that both agents have. It holds no approval code.

import { NothingHappened } from "sayso";
import { z } from "zod";

export const say = (line) => console.log(JSON.stringify(line));

export const shape = { customer: z.string(), amount: z.number(), currency: z.string() };

export function refund(args) {
  if (args.customer === "broken") throw new Error("the bank timed out");
  if (args.customer === "idle") throw new NothingHappened("no such customer");
  say({ ran: args });
  return `refunded ${args.amount}`;
}

/** A call's input as a model writes it. */
export const inputText = ({ input }) => JSON.stringify(input).replace('"ROUNDED"', "9007199254740993");
