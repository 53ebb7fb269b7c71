import { existsSync } from "node:fs";
import { mkdir, readdir, realpath, rm, stat, statfs } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { sleep } from "../../util/abort.ts";
import { ConfigError, errorCode, errorMessage } from "../../core/errors.ts";
import { digest } from "../../util/text.ts";
import { checkConvertible, convert, isWeightsFile, sourceFiles } from "./convert.ts";
import { Hub, type HubFile, sizeOf } from "./hub.ts";
import { formatBytes, localError } from "./local-error.ts";
import type { Progress } from "./progress.ts";

/** In order of preference. */
const DEFAULTS = [
  "Qwen/Qwen3-4B-GGUF/Qwen3-4B-Q4_K_M.gguf",
  "HuggingFaceTB/SmolLM3-3B",
  "HuggingFaceTB/SmolLM2-1.7B-Instruct",
];
const MODEL = "model.gguf";

export interface ModelSource {
  /** A GGUF file, a folder, `OWNER/REPO` on the hub, or `OWNER/REPO/FILE.gguf`. Without it, the default model. */
  readonly model?: string;
  /** @default AGENTLITE_CACHE, else `agentlite` in the user's cache folder */
  readonly cacheDir?: string;
  /** @default HF_ENDPOINT, else https://huggingface.co */
  readonly hubUrl?: string;
}

interface Fetching {
  readonly hub: Hub;
  readonly cache: string;
  readonly signal: AbortSignal;
  readonly onProgress: (progress: Progress) => void;
}

/** The path of a whole GGUF file for the model, which is fetched and converted if need be. */
export async function modelFile(
  { model, cacheDir, hubUrl }: ModelSource,
  { signal, onProgress }: Pick<Fetching, "signal" | "onProgress">,
): Promise<string> {
  const cache = join(cacheDir ?? defaultCache(), "models");
  const fetching = { hub: new Hub(hubUrl, signal), cache, signal, onProgress };
  try {
    if (model === undefined) return await defaultModel(fetching);
    if (existsSync(model)) return await fromDisk(model, fetching);
    if (/^\w[\w.-]*\/\w[\w.-]*(?<!\.gguf)(\/[\w./-]+\.gguf)?$/.test(model)) return await fromHub(model, fetching);
  } catch (error) {
    const code = errorCode(error) ?? "";
    if (!/^(ENOSPC|EDQUOT|EACCES|EROFS|EPERM|ENOTDIR)$/.test(code)) throw error;
    const isFull = code === "ENOSPC" || code === "EDQUOT";
    const why = `${cache} ${isFull ? "is on a full disk" : `cannot be written (${errorMessage(error)})`}.`;
    throw localError(isFull ? "disk_full" : "model_unusable", `${why} Set AGENTLITE_CACHE to another folder.`, error);
  }
  throw new ConfigError(
    "model_not_found",
    `"${model}" is not a file, a folder, or OWNER/REPO on the Hugging Face hub.`,
  );
}

function defaultCache(): string {
  const { AGENTLITE_CACHE, XDG_CACHE_HOME, LOCALAPPDATA } = process.env;
  const system = process.platform === "darwin" ? join(homedir(), "Library/Caches") : LOCALAPPDATA;
  return AGENTLITE_CACHE || join(XDG_CACHE_HOME || system || join(homedir(), ".cache"), "agentlite");
}

function folderOf(name: string, cache: string): string {
  return join(cache, name.replaceAll("/", "--"));
}

async function defaultModel(fetching: Fetching): Promise<string> {
  const cached = DEFAULTS.map((name) => join(folderOf(name, fetching.cache), MODEL)).find((path) => existsSync(path));
  if (cached) return cached;
  for (let index = 0; ; index++) {
    const name = DEFAULTS[index]!;
    const next = DEFAULTS[index + 1];
    try {
      return await fromHub(name, fetching);
    } catch (error) {
      if (errorCode(error) !== "model_not_served" || !next) throw error;
      fetching.onProgress({ type: "notice", text: `The hub does not serve ${name}; using ${next} instead.` });
    }
  }
}

async function fromDisk(path: string, fetching: Fetching): Promise<string> {
  if (!(await stat(path)).isDirectory()) return path;
  const names = await readdir(path);
  const gguf = pickGguf(names);
  if (gguf) return join(path, gguf);
  const needed = sourceFiles(names);
  const missing = needed.find((name) => !names.includes(name));
  if (missing)
    throw new ConfigError("model_not_found", `${path} holds no .gguf file, and no ${missing} to make one from.`);
  const { size, mtimeMs } = await stat(join(path, needed.at(-1)!));
  const name = `${basename(await realpath(path))}-${digest(`${await realpath(path)} ${size} ${mtimeMs}`)}`;
  return produce(folderOf(name, fetching.cache), fetching, (target) => convert(path, target, fetching));
}

async function fromHub(name: string, fetching: Fetching): Promise<string> {
  const { hub, onProgress } = fetching;
  const folder = folderOf(name, fetching.cache);
  if (existsSync(join(folder, MODEL))) return join(folder, MODEL);
  const [owner, repo, ...rest] = name.split("/");
  const files = await hub.list(`${owner}/${repo}`);
  const paths = files.map((file) => file.path);
  const gguf = rest.length > 0 ? rest.join("/") : pickGguf(paths);
  const wanted = gguf ? [gguf] : sourceFiles(paths);
  const needed = wanted.flatMap((path) => files.filter((file) => file.path === path));
  if (needed.length < wanted.length) {
    throw localError(
      "model_not_served",
      `${owner}/${repo} has no ${gguf ?? "single-file GGUF"}. Name the model's GGUF build.`,
    );
  }

  return produce(folder, fetching, async (target) => {
    const totalBytes = needed.reduce((sum, file) => sum + file.size, 0);
    const targetOf = (file: HubFile): string => (gguf ? target : join(folder, "source", file.path));
    const begun = await Promise.all(needed.flatMap((file) => [targetOf(file), `${targetOf(file)}.part`]).map(sizeOf));
    const bytesOnDisk = begun.reduce((sum, size) => sum + size, 0);
    await checkSpace(folder, totalBytes * (gguf ? 1 : 1.6) - bytesOnDisk);
    onProgress({ type: "notice", text: `Downloading ${name} (${formatBytes(totalBytes)}) to ${folder}, once.` });
    if (!gguf) await mkdir(join(folder, "source"), { recursive: true });
    let before = 0;
    for (const file of needed) {
      // The small files say whether the large ones are worth fetching.
      if (file.path === wanted.find(isWeightsFile)) await checkConvertible(join(folder, "source"));
      await hub.download(file, targetOf(file), (done) =>
        onProgress({ type: "download", doneBytes: before + done, totalBytes }),
      );
      before += file.size;
    }
    if (gguf) return;
    await convert(join(folder, "source"), target, fetching);
    await rm(join(folder, "source"), { recursive: true });
  });
}

function pickGguf(paths: readonly string[]): string | undefined {
  const whole = paths.filter((path) => path.endsWith(".gguf") && !/mmproj|-\d{5}-of-\d{5}/.test(path)).sort();
  return whole.find((path) => /q4_k_m/i.test(path)) ?? whole.find((path) => /q4|q5|q8/i.test(path)) ?? whole[0];
}

async function checkSpace(folder: string, bytes: number): Promise<void> {
  const { bavail, bsize } = await statfs(folder);
  if (bavail * bsize >= bytes) return;
  const why = `The model needs ${formatBytes(bytes)} in ${folder}, where ${formatBytes(bavail * bsize)} is free.`;
  throw localError("disk_full", `${why} Free some, or set AGENTLITE_CACHE to another folder.`);
}

/** Has `make` write the folder's model, unless another process, which is waited for, does so first. */
async function produce(
  folder: string,
  { signal, onProgress }: Fetching,
  make: (target: string) => Promise<void>,
): Promise<string> {
  const target = join(folder, MODEL);
  await mkdir(folder, { recursive: true });
  const { lock } = (await import("proper-lockfile")).default;
  for (let waits = 0; !existsSync(target); waits++) {
    // A lock that is lost while the machine sleeps is no reason to crash: the checksum guards the file.
    const release = await lock(folder, { stale: 20_000, update: 2000, onCompromised: () => {} }).catch(
      (error: unknown) => {
        if (errorCode(error) !== "ELOCKED") throw error;
      },
    );
    if (!release) {
      if (waits === 0) onProgress({ type: "notice", text: "Another process is fetching this model; waiting for it." });
      await sleep(200, signal);
      continue;
    }
    try {
      if (!existsSync(target)) await make(target);
    } finally {
      await release().catch(() => {});
    }
  }
  return target;
}
