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

/** A process, with the claims that it holds. */
export interface Process {
  readonly id: ProcessId;
  readonly held: Set<string>;
}

/** A simulation has several processes in one, and keeps the function that gives the present one under this global key. */
export const SIMULATED_PROCESS: unique symbol = Symbol.for("agentlite.simulatedProcess");

let self: Process | undefined;
let claims = 0;

/** A name for one claim on one run. It counts as alive until it is released or this process ends. */
export function newDriver(): string {
  const { id, held } = thisProcess();
  const driver = JSON.stringify({ ...id, claim: ++claims });
  held.add(driver);
  return driver;
}

export function releaseDriver(driver: string): void {
  thisProcess().held.delete(driver);
}

/** Whether some process is driving the run right now. */
export function isDriven({ driver, updatedAt }: Pick<RunRow, "driver" | "updatedAt">): boolean {
  if (driver === undefined) return false;
  const other = tryParseJson(driver);
  const { id, held } = thisProcess();
  const { machine, realm } = id;
  if (isRecord(other) && other.realm === realm) return held.has(driver);
  if (Date.now() - updatedAt > LEASE_MS) return false;
  if (!isRecord(other) || other.machine !== machine || typeof other.pid !== "number") return true;
  return other.started === undefined ? exists(other.pid) : processStatus(other.pid)?.started === other.started;
}

function thisProcess(): Process {
  const simulated: (() => Process | undefined) | undefined = Reflect.get(globalThis, SIMULATED_PROCESS);
  return simulated?.() ?? (self ??= { id: identify(), held: new Set() });
}

function identify(): ProcessId {
  const realm = crypto.randomUUID();
  const os = globalThis.process?.getBuiltinModule?.("node:os");
  if (!os) return { machine: realm, pid: 0, started: undefined, realm };
  return {
    machine: os.hostname() + (pidNamespace() ?? ""),
    pid: process.pid,
    started: processStatus(process.pid)?.started,
    realm,
  };
}

function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) === "EPERM";
  }
}
