// Bundles `src` into `dist`, since loading a hundred small files is most of a cold start.
// Dependencies stay outside. Only the interfaces are copied in: the browser pages, and the terminal library of `chat`.
import { readFileSync, rmSync } from "node:fs";
import { isBuiltin } from "node:module";
import { resolve } from "node:path";
import { buildSync } from "esbuild";
import { build } from "rolldown";
import { buildPages } from "./build-pages.ts";
import { embeddedFiles, evaluatedPriceLists } from "./build-plugins.ts";
import { buildTypes } from "./build-types.ts";
import { writeLicences } from "./write-licences.ts";

/** These are found by their paths. */
const OTHER_ENTRIES = ["cli/bin", "runner/temporal/workflow", "providers/http/proxy-agents"];

const { exports, dependencies, peerDependencies, optionalDependencies } = JSON.parse(
  readFileSync("package.json", "utf8"),
);
const subpaths = Object.values<string>(exports).flatMap((path) => /^\.\/dist\/(.*)\.js$/.exec(path)?.[1] ?? []);
const installed = Object.keys({ ...dependencies, ...peerDependencies, ...optionalDependencies });
const isInstalled = (id: string): boolean => installed.some((name) => id === name || id.startsWith(`${name}/`));

/** The files that the root entry always loads. They become one. */
function coreFiles(): Set<string> {
  const { metafile } = buildSync({
    entryPoints: ["src/index.ts"],
    bundle: true,
    write: false,
    metafile: true,
    format: "esm",
    platform: "node",
    packages: "external",
  });
  const paths = new Set(["src/index.ts", "src/providers/price-lists.ts"]);
  for (const path of paths) {
    for (const each of metafile.inputs[path]?.imports ?? []) if (each.kind === "import-statement") paths.add(each.path);
  }
  return new Set([...paths].map((path) => resolve(path)));
}

rmSync("dist", { recursive: true, force: true });
buildTypes(subpaths);
const pageSources = buildPages();
const core = coreFiles();

const { output } = await build({
  input: Object.fromEntries([...subpaths, ...OTHER_ENTRIES].map((name) => [name, `src/${name}.ts`])),
  // For "node", the code that all the files share would import `node:module`, which a browser lacks.
  platform: "neutral",
  resolve: { conditionNames: ["node"], mainFields: ["module", "main"] },
  external: (id) => isBuiltin(id) || isInstalled(id),
  plugins: [evaluatedPriceLists, embeddedFiles],
  output: {
    dir: "dist",
    // Two levels down, like the source, so that paths from `import.meta.url` hold in both.
    chunkFileNames: "chunks/[name].js",
    comments: false,
    // One character outside ASCII has the engine hold and parse the whole file at two bytes a character.
    charset: "ascii",
    sourcemap: true,
    codeSplitting: { groups: [{ name: "core", test: (id) => core.has(id) }] },
  },
});

const bundled = output.flatMap((file) => (file.type === "chunk" ? file.moduleIds : []));
writeLicences([...bundled, ...pageSources, resolve("node_modules/@pydantic/genai-prices/package.json")]);
