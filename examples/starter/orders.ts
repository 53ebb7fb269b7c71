import { tool, toolError } from "agentlite";
import { z } from "zod";

export const orders = new Map([
  [17, { item: "lamp", price: 40, status: "delivered" }],
  [18, { item: "desk", price: 250, status: "shipped" }],
]);

export const findOrder = tool({
  name: "find_order",
  description: "Look up an order by its number.",
  input: z.object({ order: z.number().int() }),
  readOnly: true, // It changes nothing, so it is safe to repeat.
  run: ({ order }) => orders.get(order) ?? toolError(`There is no order ${order}.`),
});
