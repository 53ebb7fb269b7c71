import { Agent, type AgentOptions, type ChatProvider, type Context, tool, toolError } from "agentlite";
import { fallback, guard, redact } from "agentlite/extensions";
import { z } from "zod";

export interface Order {
  readonly id: number;
  readonly user: string;
  readonly item: string;
  readonly euros: number;
}

export interface Shop {
  ordersOf(user: string): readonly Order[];
  /** Like a payment service, it takes a key so that asking twice pays once. */
  refund(order: Order, euros: number, idempotencyKey: string): "refunded" | "already refunded";
  pay(invoice: { readonly id: string; readonly euros: number }, idempotencyKey: string): void;
}

export interface Deps {
  /** From the request's sign-in, never from the model. */
  readonly user: string;
  readonly shop: Shop;
}

const CARD_NUMBER = /\b\d(?:[ -]?\d){12,18}\b/g;
const MAX_MESSAGE_LENGTH = 4000;

const listOrders = tool({
  name: "list_orders",
  description: "List the customer's orders.",
  onCrash: "rerun",
  run: (_, { deps }: Context<Deps>) =>
    deps.shop.ordersOf(deps.user).map(({ id, item, euros }) => ({ id, item, euros })),
});

export const RefundInput = z.object({ order_id: z.number(), euros: z.number().positive() });

const refund = tool({
  name: "refund",
  description: "Refund an order, in full or in part.",
  input: RefundInput,
  needsApproval: true,
  approvalTimeoutMs: 7 * 86_400_000,
  onCrash: "rerun",
  // Staff may have edited the arguments, so they are checked here, after the approval.
  run({ order_id: id, euros }, { deps: { shop, user }, idempotencyKey }: Context<Deps>) {
    const order = shop.ordersOf(user).find((each) => each.id === id);
    if (!order) return toolError(`This customer has no order ${id}.`);
    if (euros > order.euros) return toolError(`Order ${id} cost only ${order.euros} euros.`);
    return `Order ${id}, ${euros} euros: ${shop.refund(order, euros, idempotencyKey)}.`;
  },
});

const remind = tool({
  name: "remind",
  description: "Remind the customer of something later.",
  input: z.object({ about: z.string(), minutes: z.number().min(1).max(43_200) }),
  onCrash: "rerun",
  async run({ about, minutes }, context) {
    await context.sleep("reminder", minutes * 60_000);
    return `The time has come. Remind the customer now: ${about}`;
  },
});

/** `spares` are tried in turn when `provider` fails. */
export function supportAgent(
  provider: AgentOptions<Deps>["provider"],
  spares: readonly ChatProvider[] = [],
): Agent<Deps> {
  const billing: Agent<Deps> = new Agent({
    provider,
    name: "billing",
    description: "Makes refunds.",
    systemPrompt: "You are a shop's billing agent. Look up an order's price, then refund it. Be brief.",
    tools: [listOrders, refund],
    handoffs: [() => support],
  });
  const support: Agent<Deps> = new Agent({
    provider,
    name: "support",
    description: "Answers questions and sets reminders.",
    systemPrompt: "You are a shop's support agent. Transfer refunds to billing. Be brief.",
    tools: [listOrders, remind],
    handoffs: [billing],
    maxIterations: 20,
    // These stay in force while billing has the conversation.
    use: [
      redact([CARD_NUMBER]),
      guard({ input: (text) => text.length <= MAX_MESSAGE_LENGTH || "The message is too long." }),
      fallback(spares),
    ],
  });
  return support;
}
