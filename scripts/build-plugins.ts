/** What the build changes on the way from `src` to `dist`. */
import { resolve } from "node:path";
import type { Plugin } from "rolldown";
import { readTemplates } from "../src/coding/pipelines/template-files.ts";
import { PRICE_LISTS } from "../src/providers/price-lists.ts";
import { readPages } from "../src/ui/report/page-files.ts";

const PRICES = "\0prices-";

/** Each provider's prices become a small file, which is loaded when one of its models is called. */
export const evaluatedPriceLists: Plugin = {
  name: "evaluated-price-lists",
  resolveId: (id) => (id.startsWith(PRICES) ? id : undefined),
  async load(id) {
    if (id.startsWith(PRICES)) {
      return `export default ${asCode(await PRICE_LISTS[id.slice(PRICES.length)]?.())};`;
    }
    if (id !== resolve("src/providers/price-lists.ts")) return undefined;
    const loaders = Object.keys(PRICE_LISTS).map(
      (list) => `"${list}": async () => (await import(${JSON.stringify(PRICES + list)})).default`,
    );
    return `export const PRICE_LISTS = { ${loaders.join()} };`;
  },
};

const FILE_READERS = new Map<string, () => unknown>([
  [resolve("src/coding/pipelines/template-files.ts"), readTemplates],
  [resolve("src/ui/report/page-files.ts"), readPages],
]);

/** A function that reads files of ours becomes one that holds them. */
export const embeddedFiles: Plugin = {
  name: "embedded-files",
  load(id) {
    const read = FILE_READERS.get(id);
    return read && `export const ${read.name} = () => ${asCode(read())};`;
  },
};

/** An engine reads JSON faster than the same data as code. */
function asCode(data: unknown): string {
  return `JSON.parse(${JSON.stringify(JSON.stringify(data))})`;
}
