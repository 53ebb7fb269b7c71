import { Budget } from "agentlite";
import { plain, runExample, showTools } from "../command-line.ts";
import { readLibrary } from "../sources.ts";
import { writeArticle } from "./pipeline.ts";

await runExample(
  async (provider, [topic = "The Eastmere Bridge", sources = `${import.meta.dirname}/../fact-checker/sources`]) => {
    const options = {
      deps: await readLibrary(sources),
      budget: new Budget({ maxTokens: 200_000 }),
      onEvent: showTools,
    };
    const { work, failure } = await writeArticle(topic, provider, options);
    console.log(plain(work.edit ?? work.write ?? work.research ?? ""));
    if (failure)
      throw new Error(`The ${failure.stage} stage failed, so the work before it is shown. ${failure.message}`);
  },
);
