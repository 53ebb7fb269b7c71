import { plain, runExample, showTools } from "../command-line.ts";
import { readText } from "../read-text.ts";
import { readLibrary } from "../sources.ts";
import { checkFacts } from "./agent.ts";

const here = import.meta.dirname;

await runExample(async (provider, [article = `${here}/article.txt`, sources = `${here}/sources`]) => {
  const options = { deps: await readLibrary(sources), onEvent: showTools };
  for (const { claim, verdict, evidence } of await checkFacts(await readText(article), provider, options)) {
    console.log(plain(`${verdict.toUpperCase()}: ${claim}\n  ${evidence}`));
  }
});
