import { plain, runExample, showTools } from "../command-line.ts";
import { handbookAgent } from "./agent.ts";
import { index } from "./handbook.ts";

await runExample(async (provider, words) => {
  const question = words.join(" ") || "How many days of paid leave do staff get?";
  console.error(question);
  const { answer, url } = await handbookAgent(provider).run(question, { deps: { index }, onEvent: showTools });
  console.log(plain(`${answer} (${url})`));
});
