import { createMemoryStore } from "agentlite";
import { documents, localEmbedder } from "agentlite/memory";
import { expect, test } from "vitest";

test("the local embedder finds a passage that shares no word with the query", async () => {
  const book = documents({ store: createMemoryStore(), name: "book", embed: localEmbedder() });
  await book.put({ id: "refunds", text: "Returned goods are refunded within two weeks." });
  await book.put({ id: "hours", text: "The shop opens at nine." });
  expect(await book.search({ query: "money back", limit: 1 })).toMatchObject([{ id: "refunds" }]);
});
