// Measures how much memory finds, and what a search costs. docs/memory.md has the method and the results.
//   npm run bench:memory -- recall LOCOMO.json [--embed]
//   npm run bench:memory -- cost [POSTGRES_URL]
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createMemoryStore, type Store } from "agentlite";
import { documents, type Embed, localEmbedder, memory } from "agentlite/memory";
import { openPostgresStore } from "agentlite/postgres";
import { openSqliteStore } from "agentlite/sqlite";

interface Sample {
  readonly sample_id: string;
  readonly conversation: Record<string, unknown>;
  readonly qa: readonly { question: string; evidence?: string[]; category: number }[];
}

async function measureRecall(file: string, embed: Embed | undefined): Promise<void> {
  const recall = memory({ store: createMemoryStore(), embed });
  const shares: number[] = [];
  for (const { sample_id: owner, conversation, qa } of JSON.parse(readFileSync(file, "utf8")) as Sample[]) {
    const ids = new Set<string>();
    for (const session of Object.keys(conversation).filter((key) => /^session_\d+$/.test(key))) {
      const at = Date.parse(`${String(conversation[`${session}_date_time`]).split(" on ")[1]} 12:00 UTC`);
      const said = conversation[session] as { speaker: string; dia_id: string; text: string }[];
      const messages = said.map(({ dia_id: id, speaker: name, text }) => ({
        id,
        role: "user" as const,
        name,
        text,
        at,
      }));
      await recall.add({ owner, session, messages });
      for (const { id } of messages) ids.add(id);
    }
    for (const { question: query, evidence = [], category } of qa) {
      const wanted = [...new Set(evidence)].filter((id) => ids.has(id));
      if (category === 5 || wanted.length === 0) continue;
      const found = new Set((await recall.search({ owner, query, limit: 10 })).map(({ id }) => id));
      shares.push(wanted.filter((id) => found.has(id)).length / wanted.length);
    }
  }
  const mean = shares.reduce((sum, share) => sum + share) / shares.length;
  console.log(`${(100 * mean).toFixed(1)}% of the evidence, over ${shares.length} questions`);
}

let seed = 1;
function random(): number {
  seed = (seed * 48_271) % 2_147_483_647;
  return seed / 2_147_483_647;
}

/** Words whose frequencies follow Zipf's law, as those of a language do, from 50,000. */
function words(count: number): string {
  return Array.from({ length: count }, () => `w${Math.floor(50_000 ** random())}`).join(" ");
}

/** It stands in for a model of 384 dimensions, whose own time is not the store's. */
const embedByHash: Embed = async (texts) =>
  texts.map((text) => {
    let state = text
      .slice(0, 40)
      .split("")
      .reduce((sum, character) => (sum * 31 + character.charCodeAt(0)) % 2_147_483_647, 7);
    return Array.from({ length: 384 }, () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647 - 0.5);
  });

async function measureCost(store: Store): Promise<void> {
  const byWords = documents({ store, name: "bench" });
  const byBoth = documents({ store, name: "bench", embed: embedByHash });
  const fill = async (tenant: string, passages: number): Promise<void> => {
    for (let id = 0; id < passages / 100; id++) {
      const text = Array.from({ length: 100 }, () => `# ${words(2)}\n${words(80)}`).join("\n");
      await byBoth.put({ id: String(id), tenant, text });
    }
  };
  const queries = Array.from({ length: 100 }, () => words(6));
  const time = async (
    what: string,
    tenant: string,
    { search = byWords, count = queries.length } = {},
  ): Promise<void> => {
    const times: { cpu: number; wall: number }[] = [];
    for (const query of queries.slice(0, count)) {
      const [cpuBefore, before] = [process.cpuUsage(), performance.now()];
      await search.search({ query, tenant, limit: 10 });
      const { user, system } = process.cpuUsage(cpuBefore);
      times.push({ cpu: (user + system) / 1000, wall: performance.now() - before });
    }
    const at = (field: "cpu" | "wall", share: number): string =>
      times
        .map((each) => each[field])
        .sort((a, b) => a - b)
        [Math.floor(share * (count - 1))]!.toFixed(1);
    console.log(
      `${what}: CPU median ${at("cpu", 0.5)} ms, 95th percentile ${at("cpu", 0.95)} ms; elapsed ${at("wall", 0.5)} ms`,
    );
  };
  await fill("small", 1000);
  await time("warming up", "small");
  await time("1,000 passages alone, by words", "small");
  const startedAt = performance.now();
  await fill("large", 100_000);
  console.log(`100,000 passages were put in ${((performance.now() - startedAt) / 1000).toFixed(0)} s`);
  await time("1,000 passages beside them, by words", "small");
  await time("100,000 passages, by words", "large");
  await time("100,000 passages, by words and meaning", "large", { search: byBoth, count: 5 });
  const erasedAt = performance.now();
  await store.erase({ tenant: "small" });
  console.log(`the 1,000 were erased in ${((performance.now() - erasedAt) / 1000).toFixed(1)} s`);
}

const [what, argument, flag] = process.argv.slice(2);
if (what === "recall" && argument) await measureRecall(argument, flag === "--embed" ? localEmbedder() : undefined);
else if (what === "cost") {
  const folder = mkdtempSync(join(tmpdir(), "agentlite-bench-"));
  const store = await (argument ? openPostgresStore(argument) : openSqliteStore(join(folder, "runs.db")));
  await measureCost(store).finally(() => store.close());
  rmSync(folder, { recursive: true });
} else console.error("Give `recall LOCOMO.json [--embed]` or `cost [POSTGRES_URL]`.");
