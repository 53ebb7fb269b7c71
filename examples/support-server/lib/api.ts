import type { Agent, Quota } from "agentlite";
import { createHandler, type Handler, type LinkOptions } from "agentlite/server";
import type { Deps } from "./agent.ts";
import { invoices, type Office } from "./invoices.ts";
import { signedIn } from "./sign-in.ts";

const QUOTAS: readonly Quota[] = [
  { of: "tenant", per: "month", maxTokens: 20_000_000 },
  { of: "owner", per: "day", maxModelCalls: 200 },
];

export interface Setup extends Pick<Office, "store" | "depsFor"> {
  readonly support: Agent<Deps>;
  readonly links: LinkOptions;
  readonly sendMail: (mail: { to: string; text: string }) => unknown;
  readonly background?: boolean;
}

/** The routes of the chat, the studio and the links. The handler also sends the notices, and wakes what is due. */
export function supportApi({ support, store, depsFor, links, sendMail, background }: Setup): Handler {
  return createHandler({
    agents: { support, invoices },
    store,
    authenticate(request) {
      const caller = signedIn(request);
      return caller && { ...caller, quota: QUOTAS };
    },
    // A run acts for its customer, also when staff or a timer make it go on.
    depsFor,
    // The graph is listed so that its runs go on. Only the webhook starts one.
    mayStart: ({ name }) => name === "support",
    links,
    notify({ run, link }) {
      const to = `staff@${run.tenant}`;
      return sendMail({ to, text: `Something waits for your approval: ${link(to)}` });
    },
    // What a customer reads when a reply or a tool fails. The error itself is in the studio.
    onError: () => "Sorry, something went wrong on our side.",
    background,
    limits: { maxBodyBytes: 20_000, budget: { maxTokens: 50_000 } },
  });
}
