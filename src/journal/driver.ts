import { errorCode } from "../core/errors.ts";
import { isRecord, tryParseJson } from "../util/json.ts";
import { pidNamespace, processStatus } from "../util/processes.ts";
import type { RunRow } from "./backend.ts";

/** A driver that has not shown a sign of life for this long can be replaced, wherever it runs. */
export const LEASE_MS = 30_000;

interface ProcessId {
  /** Two processes with the same one can see each other's pids. */
  readonly machine: string;
  readonly pid: number;
  /** Tells a process from a later one with the same pid, where the system says when it started. */
  readonly started: string | undefined;
  /** This copy of the module: a worker thread shares its pid with others. */
  readonly realm: string;
}

let self: ProcessId | undefined;
let claims = 0;
const held = new Set<string>();

/** A name for one claim on one run. It counts as alive until it is released or this process ends. */
export function newDriver(): string {
  const driver = JSON.stringify({ ...thisProcess(), claim: ++claims });
  held.add(driver);
  return driver;
}

export function releaseDriver(driver: string): void {
  held.delete(driver);
}

/** Whether some process is driving the run right now. */
export function isDriven({ driver, updatedAt }: Pick<RunRow, "driver" | "updatedAt">): boolean {
  if (driver === undefined) return false;
  const other = tryParseJson(driver);
  const { machine, realm } = thisProcess();
  if (isRecord(other) && other.realm === realm) return held.has(driver);
  if (Date.now() - updatedAt > LEASE_MS) return false;
  if (!isRecord(other) || other.machine !== machine || typeof other.pid !== "number") return true;
  return other.started === undefined ? exists(other.pid) : processStatus(other.pid)?.started === other.started;
}

function thisProcess(): ProcessId {
  if (self) return self;
  const realm = crypto.randomUUID();
  const os = globalThis.process?.getBuiltinModule?.("node:os");
  if (!os) return (self = { machine: realm, pid: 0, started: undefined, realm });
  return (self = {
    machine: os.hostname() + (pidNamespace() ?? ""),
    pid: process.pid,
    started: processStatus(process.pid)?.started,
    realm,
  });
}

function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) === "EPERM";
  }
}
