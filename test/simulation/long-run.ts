// A long run of the simulation on agents that have every feature: npm run simulate -- [SEED] [HISTORIES] [PROBLEMS]
import { simulate } from "agentlite/simulation";
import { shop } from "./shop.ts";

const [first = 1, total = 1000, maxProblems = 1] = process.argv.slice(2).map(Number);
const startedAt = performance.now();
let played = 0;
let found = 0;
while (played < total && found < maxProblems) {
  const { histories, problems } = await simulate({ ...shop, seed: first + played, histories: total - played });
  played += histories;
  found += problems.length;
  for (const { rule, seed, story, isRepeatable } of problems) {
    console.log(`\n${rule}, seed ${seed}${isRepeatable ? "" : ", not repeatable"}\n${story}`);
  }
}
const perSecond = played / ((performance.now() - startedAt) / 1000);
console.log(`\n${played} histories from seed ${first}, ${found} with a problem, ${perSecond.toFixed(1)} a second`);
process.exitCode = found > 0 ? 1 : 0;
