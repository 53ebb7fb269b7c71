/** The support example as it was when its recording was made: one agent, which refunds whole orders. */
import { Agent, type Context, tool, toolError } from "agentlite";
import { z } from "zod";
import type { Deps } from "../../examples/support-server/lib/agent.ts";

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
      ? `Order ${id}, ${order.euros} euros: ${shop.refund(order, order.euros, idempotencyKey)}.`
      : toolError(`This customer has no order ${id}.`);
  },
});

export function plainSupportAgent(provider): Agent<Deps> {
  return new Agent({
    provider,
    name: "support",
    systemPrompt: "You are a shop's support agent. Be brief.",
    tools: [listOrders, refund],
    maxIterations: 8,
  });
}
