/** How far a call has come. A client of the 2026 protocol carries this between requests, so any server can go on. */
import { z } from "zod";
import { tryParseJson } from "../../util/index.ts";
import { badRequest } from "../http-error.ts";

export interface Place {
  /** The message whose reply is followed. */
  readonly messageId: string;
  /** The run that has taken the message, or an earlier one of its chat whose waits are put to the client. */
  readonly runId: string;
  /** Set for such an earlier run. Once it is `answered`, its reply is the one to follow. */
  readonly earlier?: "asked" | "answered";
  /** Progress has been reported up to this record. */
  readonly seq: number;
  /** The tokens of the waits that have been put to the client. */
  readonly asked: readonly string[];
}

const PLACE = z.object({
  messageId: z.string(),
  runId: z.string(),
  earlier: z.enum(["asked", "answered"]).optional(),
  seq: z.number(),
  asked: z.array(z.string()),
});

export function parsePlace(state: string): Place {
  const { data } = PLACE.safeParse(tryParseJson(state));
  if (!data) throw badRequest("Send `requestState` back exactly as it came.");
  return data;
}
