import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import { buildSync } from "esbuild";
import type { WorkloadName } from "./workloads.ts";

export const ROOT = join(import.meta.dirname, "../..");
export const PEERS = join(ROOT, "bench/peers");
/** Inside the project, so that `agentlite` there is the built package. */
const BUILT = join(ROOT, ".tmp/bench");
/** A sample inherits nothing: no keys, proxies or tracing. */
export const ENV = {
  NODE_ENV: "production",
  LANGSMITH_TRACING: "false",
  MASTRA_TELEMETRY_DISABLED: "1",
  MASTRA_OFFLINE: "1",
};

export type Sample = Readonly<Record<string, number>>;

export interface Lab {
  sample(peer: string, workload: WorkloadName, times?: number): Promise<Sample>;
  close(): void;
}

/** Starts the server. Our own files are compiled first, so that no sample pays for TypeScript. */
export async function openLab(): Promise<Lab> {
  const entryPoints = ["server", "sample", "agentlite", "floor"].map((name) => join(import.meta.dirname, `${name}.ts`));
  buildSync({
    entryPoints,
    outdir: BUILT,
    bundle: true,
    format: "esm",
    platform: "node",
    external: ["agentlite"],
    tsconfigRaw: {},
  });
  const server = spawn(process.execPath, [join(BUILT, "server.js")], { stdio: ["pipe", "pipe", "inherit"] });
  const port = String(await once(server.stdout, "data")).trim();
  const traffic = async (): Promise<number> => Number(await (await fetch(`http://127.0.0.1:${port}`)).text());
  return {
    close: () => server.stdin.end(),
    sample: (peer, workload, times = 1) =>
      inFolder(async (cwd) => {
        const file = existsSync(join(PEERS, `${peer}.mjs`)) ? join(PEERS, `${peer}.mjs`) : join(BUILT, `${peer}.js`);
        const before = await traffic();
        const args = [
          ...(workload === "leak" ? ["--expose-gc"] : []),
          join(BUILT, "sample.js"),
          pathToFileURL(file).href,
          workload,
          `${times}`,
          port,
        ];
        const { output, wallMs } = await timeNode(args, cwd);
        const coldMs = workload === "cold" ? wallMs - (await timeNode(["-e", "0"], cwd)).wallMs : 0;
        const diskMB = megabytes(cwd, (name) => name.startsWith("bench.db"));
        return {
          ...JSON.parse(output.trim().split("\n").at(-1)!),
          coldMs,
          diskMB,
          trafficMB: ((await traffic()) - before) / 1e6,
        };
      }),
  };
}

export async function timeNode(args: readonly string[], cwd = ROOT): Promise<{ output: string; wallMs: number }> {
  const start = performance.now();
  const child = spawn(process.execPath, args, {
    cwd,
    env: { ...ENV, HOME: cwd, TMPDIR: cwd },
    stdio: ["ignore", "pipe", "pipe"],
  });
  const [output, errors, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  if (code !== 0) throw new Error(`node ${args.join(" ")} failed:\n${errors.slice(-1500)}`);
  return { output, wallMs: performance.now() - start };
}

export function installPeers(): void {
  const isInstalled = ([name, version]: [string, string]): boolean => {
    const manifest = join(PEERS, "node_modules", name, "package.json");
    return existsSync(manifest) && JSON.parse(readFileSync(manifest, "utf8")).version === version.split("@").at(-1);
  };
  if (!pinnedPeers().every(isInstalled)) npm(PEERS, "ci", "--ignore-scripts");
}

/** LangGraph's store needs this, and it takes a C++ compiler. */
export function buildPeerSqlite(): void {
  if (!existsSync(join(PEERS, "node_modules/better-sqlite3/build"))) npm(PEERS, "rebuild", "better-sqlite3");
}

/** What `npm install` puts in an empty folder. */
export function footprint(peer: "agentlite" | "mastra"): Promise<Sample> {
  return inFolder(async (cwd) => {
    const mastra = pinnedPeers()
      .filter(([name]) => name === "@mastra/core")
      .map((each) => each.join("@"));
    writeFileSync(join(cwd, "package.json"), "{}");
    npm(
      cwd,
      "install",
      "--ignore-scripts",
      ...(peer === "mastra" ? mastra : [`./${npm(cwd, "pack", "--ignore-scripts", ROOT).split("\n").at(-1)}`]),
    );
    const { packages } = JSON.parse(readFileSync(join(cwd, "node_modules/.package-lock.json"), "utf8"));
    return { packages: Object.keys(packages).length, installMB: megabytes(join(cwd, "node_modules"), () => true) };
  });
}

function pinnedPeers(): [name: string, version: string][] {
  return Object.entries<string>(JSON.parse(readFileSync(join(PEERS, "package.json"), "utf8")).dependencies);
}

function npm(cwd: string, ...args: string[]): string {
  return execFileSync("npm", [...args, "--silent", "--no-audit"], { cwd, encoding: "utf8" }).trim();
}

async function inFolder<T>(use: (folder: string) => Promise<T>): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), "bench-speed-"));
  return use(folder).finally(() => rmSync(folder, { recursive: true, force: true }));
}

function megabytes(folder: string, counts: (name: string) => boolean): number {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter(
    (each) => each.isFile() && counts(each.name),
  );
  return files.reduce((sum, file) => sum + statSync(join(file.parentPath, file.name)).size, 0) / 1e6;
}
