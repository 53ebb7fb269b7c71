import { plain, runExample, showTools } from "../command-line.ts";
import { readText } from "../read-text.ts";
import { dataQualityAgent } from "./agent.ts";
import { readTable } from "./table.ts";

await runExample(async (provider, [path = `${import.meta.dirname}/orders.csv`]) => {
  const deps = { table: readTable(await readText(path)) };
  console.log(plain(await dataQualityAgent(provider).run("Check my file.", { deps, onEvent: showTools })));
});
