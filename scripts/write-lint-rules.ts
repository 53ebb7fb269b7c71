// Writes the linter's rules for imports from the table of layers. `npm run lint` does this first.
import { readdirSync, writeFileSync } from "node:fs";
import { dirname, relative } from "node:path";
import { LAYERS } from "./layers.ts";

const FILE = ".oxlintrc.layers.json";
const ENTRY_POINTS = ["index.ts", "internal.ts", "page/index.ts", "local/index.ts", "sqlite.ts", "postgres.ts"];
const ALL = LAYERS.flatMap(({ folders }) => folders);

function directoriesIn(folder: string): string[] {
  const files = readdirSync(`src/${folder}`, { recursive: true, encoding: "utf8" }).filter((file) =>
    /\.tsx?$/.test(file),
  );
  return [...new Set(files.map((file) => dirname(`${folder}/${file}`)))].sort();
}

function patternsFor(directory: string, folder: string, row: number): object[] {
  const pathsTo = (folders: readonly string[]): string =>
    `^(${folders.map((each) => relative(directory, each).replaceAll(".", "\\.")).join("|")})/`;
  const above = LAYERS.slice(0, row).flatMap(({ folders }) => folders);
  const others = ALL.filter((each) => each !== folder).map((each) => relative(directory, each));
  const upwards = { regex: pathsTo(above), message: "Imports point down the layers: see scripts/layers.ts." };
  // An extension that we ship uses only what a user's could.
  const entryPoints = folder === "extensions" ? [] : ENTRY_POINTS;
  const inside = {
    group: [...others.map((path) => `${path}/**`), ...entryPoints.map((name) => `!**/${name}`)],
    message: "Import another folder through its index.ts, or through its internal.ts with a reason.",
  };
  return [...(above.length > 0 ? [upwards] : []), ...(LAYERS[row]?.usesEntryPoints ? [inside] : [])];
}

const overrides = LAYERS.flatMap(({ folders }, row) =>
  folders.flatMap((folder) =>
    directoriesIn(folder).map((directory) => ({
      files: [`src/${directory}/*`],
      rules: { "no-restricted-imports": ["error", { patterns: patternsFor(directory, folder, row) }] },
    })),
  ),
);
writeFileSync(FILE, JSON.stringify({ overrides }));

const isPlaced = (name: string): boolean => ALL.some((folder) => `${folder}/`.startsWith(`${name}/`));
const unplaced = readdirSync("src", { withFileTypes: true }).find(
  (entry) => entry.isDirectory() && !isPlaced(entry.name),
);
if (unplaced) throw new Error(`src/${unplaced.name} is in no layer. Add it to scripts/layers.ts.`);
