import { appendFileSync, existsSync, readFileSync } from "node:fs";
import type { Order, Shop } from "./agent.ts";

/** Made-up customers. */
const ORDERS: readonly Order[] = [
  { id: 17, user: "user-1", item: "desk lamp", euros: 39 },
  { id: 18, user: "user-2", item: "kettle", euros: 25 },
];

/** A shop whose payments are the lines of a file. */
export function openShop(ledger: string): Shop {
  const lines = (): string[] => (existsSync(ledger) ? readFileSync(ledger, "utf8").split("\n") : []);
  return {
    ordersOf: (user) => ORDERS.filter((order) => order.user === user),
    refund({ id }, euros, key) {
      const entry = `${id} ${euros} ${key}`;
      const earlier = lines().find((line) => line.startsWith(`${id} `));
      if (!earlier) appendFileSync(ledger, `${entry}\n`);
      return !earlier || earlier === entry ? "refunded" : "already refunded";
    },
    pay({ id, euros }, key) {
      const entry = `invoice ${id} ${euros} ${key}`;
      if (!lines().includes(entry)) appendFileSync(ledger, `${entry}\n`);
    },
  };
}
