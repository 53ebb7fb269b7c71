/** `agentlite init` writes the project in examples/starter. Every check comes before the first write. */
import { cpSync, existsSync, mkdirSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { EXIT, type Io, printable } from "./io.ts";
import {
  checkAreFree,
  checkIsFolder,
  copyInstallation,
  dependsOn,
  ELSEWHERE,
  INSTALLED,
  isTaken,
  type Manifest,
  readManifest,
  refusal,
  type Section,
  writeManifest,
} from "./project-files.ts";

const STARTER = join(INSTALLED, "examples/starter");
const VENDORED = "vendor/agentlite";
const SOURCES = ["agent.test.ts", "agent.ts", "app.js", "model.ts", "orders.ts", "scripted-model.ts", "tsconfig.json"];
export function init(folder: string, io: Io): number {
  checkIsFolder(folder);
  const manifestPath = join(folder, "package.json");
  const own = isTaken(manifestPath) ? readManifest(manifestPath) : undefined;
  const needsCopy = !own || !dependsOn(own, "agentlite");
  const paths = needsCopy ? [...SOURCES, VENDORED] : SOURCES;
  checkAreFree(folder, paths, `Move them away, or ${ELSEWHERE}`);
  if (own && own.type !== "module") checkHasNoCode(folder);

  const starter = readManifest(join(STARTER, "package.json"));
  const wanted = { ...starter, dependencies: { ...starter.dependencies, agentlite: `file:${VENDORED}` } };
  const manifest = own ? merge(own, wanted) : wanted;
  const needsGitignore = !isTaken(join(folder, ".gitignore"));

  mkdirSync(folder, { recursive: true });
  for (const name of SOURCES) cpSync(join(STARTER, name), join(folder, name));
  // npm leaves a file named .gitignore out of a package, so the starter's has no dot.
  if (needsGitignore) cpSync(join(STARTER, "gitignore"), join(folder, ".gitignore"));
  if (needsCopy) copyInstallation(join(folder, VENDORED));
  writeManifest(manifestPath, manifest);

  const written = [...paths, ...(needsGitignore ? [".gitignore"] : []), ...(own ? [] : ["package.json"])];
  const lines = [`Wrote ${written.join(", ")}.`];
  if (own) lines.push(`Updated package.json${own.type === "module" ? "" : ', and set its "type" to "module"'}.`);
  if (needsCopy) lines.push(`The project depends on ${VENDORED}, a copy of this installation.`);
  const hasOurTestScript = manifest.scripts?.test === starter.scripts?.test;
  lines.push("", "Next:", ...nextCommands(folder, hasOurTestScript).map((command) => `  ${command}`));
  io.stdout.write(printable(`${lines.join("\n")}\n`));
  return EXIT.done;
}

function nextCommands(folder: string, hasOurTestScript: boolean): string[] {
  const quoted = /^[\w./-]+$/.test(folder) ? folder : `'${folder.replaceAll("'", "'\\''")}'`;
  return [
    ...(resolve(folder) === process.cwd() ? [] : [`cd ${quoted}`]),
    "npm install",
    hasOurTestScript ? "npm test" : "npx tsx --test agent.test.ts",
    'npx agentlite run --module app.js "Where is order 18?"',
  ];
}

function checkHasNoCode(folder: string): void {
  const code = findCode(folder);
  if (code === undefined) return;
  const why = `The project needs "type": "module" in package.json, which could break ${code}.`;
  throw refusal(`${why} Set it yourself, or ${ELSEWHERE}`);
}

/** The first file whose meaning depends on the "type" of the folder's package. */
function findCode(folder: string): string | undefined {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (!entry.isDirectory()) {
      if (/\.[jt]sx?$/.test(entry.name)) return path;
      continue;
    }
    const isApart = entry.name === "node_modules" || entry.name === ".git" || existsSync(join(path, "package.json"));
    const code = isApart ? undefined : findCode(path);
    if (code !== undefined) return code;
  }
  return undefined;
}

/** The user's package, with what it lacks of the starter's. */
function merge(own: Manifest, starter: Manifest): Manifest {
  const missing = (section: Section = {}): Section =>
    Object.fromEntries(Object.entries(section).filter(([name]) => !dependsOn(own, name)));
  const isPlaceholder = ([name, script]: [string, string]): boolean =>
    name === "test" && script === 'echo "Error: no test specified" && exit 1';
  const ownScripts = Object.entries(own.scripts ?? {}).filter((entry) => !isPlaceholder(entry));
  return {
    ...own,
    type: "module",
    scripts: { ...starter.scripts, ...Object.fromEntries(ownScripts) },
    dependencies: { ...own.dependencies, ...missing(starter.dependencies) },
    devDependencies: { ...own.devDependencies, ...missing(starter.devDependencies) },
  };
}
