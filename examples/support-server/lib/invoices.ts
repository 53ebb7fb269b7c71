/** A supplier's invoice comes by webhook, is approved by the shop's staff, and is paid once. */
import { type Context, type Store, StoreError } from "agentlite";
import { END, Graph } from "agentlite/graph";
import { z } from "zod";
import type { Deps } from "./agent.ts";
import { hasSecret } from "./sign-in.ts";

const Invoice = z.object({
  id: z.string().regex(/^[\w-]{1,40}$/),
  supplier: z.string().max(200),
  euros: z.number().positive(),
});
const Delivery = z.object({ shop: z.enum(["north", "south"]), invoice: Invoice });

interface State {
  readonly invoice: z.infer<typeof Invoice>;
  readonly approvedBy?: string;
}

export const invoices = new Graph({
  name: "invoices",
  entry: "review",
  nodes: {
    async review({ invoice }: State, context: Context<Deps>): Promise<Partial<State>> {
      const { approved, by = "unknown" } = await context.approve("payment", {
        data: invoice,
        timeoutMs: 3 * 86_400_000,
      });
      return approved ? { approvedBy: by } : {};
    },
    async pay({ invoice }: State, context: Context<Deps>): Promise<void> {
      // The bank takes a key, so the transfer is safe to repeat after an error or a crash.
      await context.step("transfer", ({ deps, idempotencyKey }) => deps.shop.pay(invoice, idempotencyKey), {
        onCrash: "rerun",
        retry: { attempts: 5, delayMs: 2000 },
      });
    },
  },
  edges: {
    review: { route: ({ approvedBy }) => (approvedBy ? "approved" : "refused"), to: { approved: "pay", refused: END } },
    pay: END,
  },
});

export interface Office {
  readonly store: Store;
  readonly depsFor: (user: string | undefined, tenant: string | undefined) => Deps;
  readonly webhookSecret: string | undefined;
}

export async function receiveInvoice(request: Request, { store, depsFor, webhookSecret }: Office): Promise<Response> {
  if (!hasSecret(request, webhookSecret)) return new Response(null, { status: 401 });
  const { data, error } = Delivery.safeParse(await request.json().catch(() => undefined));
  if (error) return new Response(z.prettifyError(error), { status: 400 });
  const { shop: tenant, invoice } = data;
  // The id makes every delivery of one invoice the same run.
  const runId = `invoice-${tenant}-${invoice.id}`;
  const outcome = await invoices.start({ invoice }, { store, runId, tenant, deps: depsFor(undefined, tenant) }).outcome;
  if (outcome.status !== "failed") return Response.json({ runId, status: outcome.status });
  const isChanged = outcome.error instanceof StoreError && outcome.error.code === "run_mismatch";
  return new Response(isChanged ? "Another invoice has that id." : null, { status: isChanged ? 409 : 503 });
}
