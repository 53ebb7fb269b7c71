import { Agent } from "agentlite";
import { documents, memory } from "agentlite/memory";
import { callTool } from "agentlite/testing";
import { expect, test } from "vitest";
import { listener, said, topicEmbedder } from "../support/recall.ts";

const textsOf = (found) => found.map(({ text }) => text);

export function shelfTests(open) {
  test.each([
    ["a word's other forms", "We painted the fence.", "painting"],
    ["accents and case", "Ärger im Café", "CAFE arger"],
    ["Chinese", "我下个月要去北京出差", "北京"],
    ["one Chinese character", "我有一只猫在家", "猫"],
    ["Japanese", "返金のポリシーを教えてください", "ポリシー"],
    ["Thai", "ฉันชอบกินข้าวผัด", "ข้าวผัด"],
    ["Korean", "저는 서울에서 살아요", "서울"],
    ["only small words", "To be or not to be", "to be"],
    ["the marks of query languages", "a NEAR miss\0 \ud800", 'miss" OR * -x NEAR( \0'],
  ])("a search by words finds %s", async (_, text, query) => {
    const recall = memory({ store: await open() });
    await recall.add({ owner: "ann", session: "a", messages: said(text) });
    await recall.add({ owner: "ann", session: "b", messages: said("Something else") });
    expect(await recall.search({ owner: "ann", query })).toEqual([
      { id: "m0", role: "user", session: "a", text, at: 0 },
    ]);
  });

  test("the answer beside a question is found, and a chat that is added again stays as it is", async () => {
    const recall = memory({ store: await open() });
    const chat = { owner: "ann", session: "a", messages: said("Hi", "Hello", "So", "Which colour?", "Green") };
    for (const each of [chat, chat, { ...chat, session: "b", messages: said("Bye") }]) await recall.add(each);
    expect(textsOf(await recall.search({ owner: "ann", query: "colour", limit: 2 }))).toEqual([
      "Which colour?",
      "Green",
    ]);
    expect((await recall.list({ owner: "ann" })).messages).toHaveLength(6);
  });

  test("nobody finds another's messages, and those change no order", async () => {
    const recall = memory({ store: await open() });
    for (const [session, text] of ["red", "blue", "blue"].entries())
      await recall.add({ owner: "ann", session: `s${session}`, messages: said(text) });
    const search = async () => textsOf(await recall.search({ owner: "ann", query: "red blue" }));
    expect(await search()).toEqual(["red", "blue", "blue"]);
    for (const whose of [{ owner: "bob" }, { owner: "ann", tenant: "acme" }])
      await recall.add({ ...whose, session: "x", messages: said(...Array(50).fill("red car")) });
    expect(await search()).toEqual(["red", "blue", "blue"]);
  });

  test("a tenant finds its own documents and the shared ones, as they now are", async () => {
    const store = await open();
    const book = documents({ store, name: "book" });
    const search = async (tenant?) => textsOf(await book.search({ query: "leave", tenant })).sort();
    await book.put({ id: "a", text: "Shared leave" });
    await book.put({ id: "a", text: "Old leave", tenant: "acme" });
    await documents({ store, name: "other" }).put({ id: "a", text: "Other leave" });
    expect(await book.put({ id: "a", text: "Acme's leave", tenant: "acme" })).toBe(true);
    expect(await book.put({ id: "a", text: "Acme's leave", tenant: "acme" })).toBe(false);
    expect([await search("acme"), await search("globex")]).toEqual([
      ["Acme's leave", "Shared leave"],
      ["Shared leave"],
    ]);
    await store.erase({ tenant: "acme" });
    expect(await search("acme")).toEqual(["Shared leave"]);
    expect([await book.delete("a"), await book.delete({ id: "a" }), await search()]).toEqual([true, false, []]);
  });

  test("meaning finds what has no word in common, and another embedder's vectors are made anew", async () => {
    const store = await open();
    const search = async (embed) => textsOf(await documents({ store, name: "d", embed }).search({ query: "puppy" }));
    await documents({ store, name: "d" }).put({ id: "1", text: "A dog." });
    await documents({ store, name: "d", embed: topicEmbedder() }).put({ id: "2", text: "A car." });
    expect(await search(topicEmbedder())).toEqual(["A dog."]);
    const same = topicEmbedder();
    expect([await search(same), same.texts]).toEqual([["A dog."], ["A dog.", "puppy"]]);
    expect(await search(topicEmbedder([/car/, /dog|puppy/, /rain/]))).toEqual(["A dog."]);
    expect(await search(topicEmbedder([/rain/, /car/, /sun/, /dog|puppy/]))).toEqual(["A dog."]);
  });

  test.each([
    ["its chat", (store) => store.erase({ session: "first" })],
    ["its run", (store) => store.erase({ runId: "r1" })],
    ["its owner", (store) => store.erase({ owner: "ann" })],
    ["its tenant", (store) => store.erase({ tenant: "acme" })],
    ["its session's name", (store) => store.deleteSession("first")],
  ])("a message, its reply and its fact go with %s", async (_, erase) => {
    const store = await open();
    const recall = memory({ store, embed: topicEmbedder() });
    const { provider } = listener(callTool("remember", { quote: "my dog is Rex" }), "Rex it is.");
    const ann = { owner: "ann", tenant: "acme" };
    await new Agent({ provider, store, use: [recall] }).run("My dog is Rex.", {
      ...ann,
      session: "first",
      runId: "r1",
    });
    await recall.add({ owner: "bob", session: "other", messages: said("My dog") });
    const { facts, messages } = await recall.list(ann);
    expect([textsOf(facts), textsOf(messages)]).toEqual([["My dog is Rex"], ["Rex it is.", "My dog is Rex."]]);
    await erase(store);
    expect([await recall.list(ann), await recall.search({ ...ann, query: "dog" })]).toEqual([
      { facts: [], messages: [] },
      [],
    ]);
    expect(await recall.search({ owner: "bob", query: "puppy" })).toHaveLength(1);
  });
}
