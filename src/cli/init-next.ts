/** `agentlite init --next` adds an agent and its route to a Next.js app. Every check comes before the first write. */

import {
  appendFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import spawn from "cross-spawn";
import {
  checkAreFree,
  copyInstallation,
  dependsOn,
  INSTALLED,
  isTaken,
  readManifest,
  refusal,
  writeManifest,
} from "./project-files.ts";
import { EXIT, type Io, printable } from "./io.ts";

const VENDORED = "vendor/agentlite.tgz";

const ROUTE = `import { handler } from "../../../../agents";

export const GET = handler.fetch;
export const POST = handler.fetch;
export const DELETE = handler.fetch;
`;
const LOAD = 'if (process.env.NEXT_RUNTIME === "nodejs") await import("./agents");';
const INSTRUMENTATION = `/** Next.js calls this when the server starts, so that due runs go on before any request has come. */
export async function register(): Promise<void> {
  ${LOAD}
}
`;

export function initNext(folder: string, io: Io): number {
  const manifestPath = join(folder, "package.json");
  const manifest = isTaken(manifestPath) ? readManifest(manifestPath) : {};
  if (!dependsOn(manifest, "next"))
    throw refusal(`${manifestPath} does not depend on next. Run this in a Next.js app's folder.`);
  const root = ["", "src"].find((each) => existsSync(join(folder, each, "app")));
  if (root === undefined)
    throw refusal("The app has no folder app or src/app. Make one, as the route needs the App Router.");
  const instrumentation = readdirSync(join(folder, root)).find((name) => /^instrumentation\.[cm]?[jt]s$/.test(name));
  const files = Object.entries({
    "agents.ts": readFileSync(join(INSTALLED, "examples/next-route/agents.ts"), "utf8"),
    "app/api/ai/[...path]/route.ts": ROUTE,
    ...(instrumentation === undefined && { "instrumentation.ts": INSTRUMENTATION }),
  }).map(([name, text]) => ({ name: join(root, name), text }));
  const needsCopy = !dependsOn(manifest, "agentlite");
  const written = [...files.map(({ name }) => name), ...(needsCopy ? [VENDORED] : [])];
  checkAreFree(folder, written, "Move them away, and run this again.");

  if (needsCopy) {
    packInstallation(join(folder, VENDORED));
    writeManifest(manifestPath, {
      ...manifest,
      dependencies: { ...manifest.dependencies, agentlite: `file:${VENDORED}` },
    });
  }
  for (const { name, text } of files) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  ignoreRuns(join(folder, ".gitignore"));

  const steps = [
    ...(needsCopy ? ["npm install"] : []),
    ...(instrumentation ? [`Add this line to register() in ${join(root, instrumentation)}: ${LOAD}`] : []),
    `Check your sign-in in ${join(root, "agents.ts")}, and set OPENAI_API_KEY.`,
    "Point useChat at /api/ai/agents/assistant/chat.",
  ];
  io.stdout.write(printable(`Wrote ${written.join(", ")}.\n\nNext:\n${steps.map((step) => `  ${step}\n`).join("")}`));
  return EXIT.done;
}

/** A folder inside the app would be compiled as a part of it, so the app gets a packed copy. */
function packInstallation(target: string): void {
  const copy = mkdtempSync(join(tmpdir(), "agentlite-init-"));
  try {
    copyInstallation(copy);
    const { status, stdout } = spawn.sync("npm", ["pack", "--silent"], { cwd: copy, encoding: "utf8" });
    if (status !== 0) throw refusal("npm could not pack a copy of this installation. Check that npm runs here.");
    cpSync(join(copy, stdout.trim()), target);
  } finally {
    rmSync(copy, { recursive: true, force: true });
  }
}

/** The store holds users' conversations. */
function ignoreRuns(path: string): void {
  const before = existsSync(path) ? readFileSync(path, "utf8") : "";
  if (!/^\/?\.agentlite\/?\r?$/m.test(before))
    appendFileSync(path, `${/[^\n]$/.test(before) ? "\n" : ""}.agentlite/\n`);
}
