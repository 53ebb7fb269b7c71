import assert from "node:assert/strict";
import { test } from "node:test";
import { total } from "../src/basket.js";

await test("an empty basket costs nothing", () => {
  assert.equal(total([]), 0);
});

await test("every item counts", () => {
  assert.equal(total([{ price: 3, quantity: 2 }]), 6);
});
