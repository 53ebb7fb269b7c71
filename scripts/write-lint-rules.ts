// Writes the linter's rules for imports from the table of layers. `npm run lint` does this first.
import { readdirSync, writeFileSync } from "node:fs";
import { dirname, relative } from "node:path";
import { LAYERS } from "./layers.ts";

const FILE = ".oxlintrc.layers.json";
const ENTRY_POINTS = ["index.ts", "internal.ts", "page/index.ts", "local/index.ts", "sqlite.ts", "postgres.ts"];
const ALL = LAYERS.flatMap(({ folders }) => folders);

/** A folder inside another, as `runner/temporal` is, may be in a layer of its own. */
function folderOf(directory: string): string | undefined {
  return ALL.filter((folder) => `${directory}/`.startsWith(`${folder}/`))
    .sort()
    .at(-1);
}

function patternsFor(directory: string, folder: string): object[] {
  const row = LAYERS.findIndex(({ folders }) => folders.includes(folder));
  const filesOf = (other: string): string[] => {
    const path = relative(directory, other);
    // The files of a folder round this one are named one by one, as a pattern would match every other folder's too.
    if (folder.startsWith(`${other}/`))
      return readdirSync(`src/${other}`)
        .filter(isSource)
        .map((name) => `${path}/${name}`);
    return [path.startsWith(".") ? `${path}/**` : `./${path}/**`];
  };
  const above = LAYERS.slice(0, row).flatMap(({ folders }) => folders);
  const upwards = { group: above.flatMap(filesOf), message: "Imports point down the layers: see scripts/layers.ts." };
  // An extension that we ship uses only what a user's could.
  const entryPoints = folder === "extensions" ? [] : ENTRY_POINTS;
  const inside = {
    group: [...ALL.filter((each) => each !== folder).flatMap(filesOf), ...entryPoints.map((name) => `!**/${name}`)],
    message: "Import another folder through its index.ts, or through its internal.ts with a reason.",
  };
  return [...(above.length > 0 ? [upwards] : []), ...(LAYERS[row]?.usesEntryPoints ? [inside] : [])];
}

function isSource(file: string): boolean {
  return /\.tsx?$/.test(file);
}

const files = readdirSync("src", { recursive: true, encoding: "utf8" }).filter(isSource);
const directories = [...new Set(files.map((file) => dirname(file)))].filter((directory) => directory !== ".");
const overrides = directories.map((directory) => {
  const folder = folderOf(directory);
  if (!folder) throw new Error(`src/${directory} is in no layer. Add it to scripts/layers.ts.`);
  const rules = { "no-restricted-imports": ["error", { patterns: patternsFor(directory, folder) }] };
  return { files: [`src/${directory}/*`], rules };
});
writeFileSync(FILE, JSON.stringify({ overrides }));
