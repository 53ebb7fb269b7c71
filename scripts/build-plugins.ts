/** What the build changes on the way from `src` to `dist`. */
import { resolve } from "node:path";
import { brotliCompressSync } from "node:zlib";
import { transform } from "esbuild";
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
      return moduleWithKeysOnce(await PRICE_LISTS[id.slice(PRICES.length)]?.());
    }
    if (id !== resolve("src/providers/price-lists.ts")) return undefined;
    const loaders = Object.keys(PRICE_LISTS).map(
      (list) => `"${list}": async () => (await import(${JSON.stringify(PRICES + list)})).default`,
    );
    return `export const PRICE_LISTS = { ${loaders.join()} };`;
  },
};

/** A module that exports this data. Objects with the same keys are made by one function, which halves a price list. */
function moduleWithKeysOnce(data: unknown): string {
  const makers = new Map<string, string>();
  const write = (value: unknown): string => {
    if (Array.isArray(value)) return `[${value.map(write).join()}]`;
    if (typeof value !== "object" || value === null) return JSON.stringify(value);
    const entries = Object.entries(value).filter(([, each]) => each !== undefined);
    const fields = entries.map(([key], index) => `${JSON.stringify(key)}: values[${index}]`).join();
    if (!makers.has(fields)) makers.set(fields, `make${makers.size}`);
    return `${makers.get(fields)}(${entries.map(([, each]) => write(each)).join()})`;
  };
  const expression = write(data);
  const functions = [...makers].map(([fields, name]) => `const ${name} = (...values) => ({ ${fields} });`);
  return `${functions.join("\n")}\nexport default ${expression};`;
}

const FILE_READERS = new Map<string, () => unknown>([
  [resolve("src/coding/pipelines/template-files.ts"), readTemplates],
  [resolve("src/ui/report/page-files.ts"), readPages],
]);

/** A function that reads files of ours becomes one that holds them. The two pages share much, so they are packed together. */
export const embeddedFiles: Plugin = {
  name: "embedded-files",
  load(id) {
    const read = FILE_READERS.get(id);
    if (!read) return undefined;
    const packed = brotliCompressSync(JSON.stringify(read())).toString("base64");
    return `import { brotliDecompressSync } from "node:zlib";
      export const ${read.name} = () => JSON.parse(brotliDecompressSync(Buffer.from("${packed}", "base64")));`;
  },
};

const MCP_SHIMS = /^@modelcontextprotocol\/(client|server)\/_shims$/;

/** On Node, the MCP client and server would each bring Ajv. They get the validator that they use on other runtimes. */
export const smallMcpValidator: Plugin = {
  name: "small-mcp-validator",
  resolveId: (id) => (MCP_SHIMS.test(id) ? resolve("scripts/mcp-shims.ts") : undefined),
};

/** Node prints the whole line of an uncaught error, and a minified file is one line. */
export const shortLines: Plugin = {
  name: "short-lines",
  async generateBundle(_, files) {
    const options = { minify: true, lineLimit: 200, target: "node20.19", charset: "utf8" } as const;
    for (const file of Object.values(files)) {
      if (file.type === "chunk") file.code = (await transform(file.code, options)).code;
    }
  },
};
