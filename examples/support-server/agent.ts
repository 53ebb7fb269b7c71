import { Agent, type ChatProvider, type Context, tool, toolError } from "agentlite";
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
  refund(order: Order, idempotencyKey: string): "refunded" | "already refunded";
}

export interface Deps {
  /** From the request's sign-in, never from the model. */
  readonly user: string;
  readonly shop: Shop;
}

const listOrders = tool({
  name: "list_orders",
  description: "List the customer's orders.",
  onCrash: "rerun",
  run: (_, { deps }: Context<Deps>) =>
    deps.shop.ordersOf(deps.user).map(({ id, item, euros }) => ({ id, item, euros })),
});

const refund = tool({
  name: "refund",
  description: "Refund an order.",
  input: z.object({ order_id: z.number() }),
  needsApproval: true,
  onCrash: "rerun",
  run({ order_id: id }, { deps: { shop, user }, idempotencyKey }: Context<Deps>) {
    const order = shop.ordersOf(user).find((each) => each.id === id);
    return order
      ? `Order ${id}, ${order.euros} euros: ${shop.refund(order, idempotencyKey)}.`
      : toolError(`This customer has no order ${id}.`);
  },
});

export function supportAgent(provider: ChatProvider): Agent<Deps> {
  return new Agent({
    provider,
    name: "support",
    systemPrompt: "You are a shop's support agent. Be brief.",
    tools: [listOrders, refund],
    maxIterations: 8,
  });
}
