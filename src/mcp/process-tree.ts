import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { listProcesses } from "../util/processes.ts";

/** A process's descendants. A server that `npx` or a shell started is a grandchild, and outlives its wrapper. */
export async function descendantsOf(root: number): Promise<number[]> {
  const parents = await listParents().catch(() => []);
  const found = [root];
  for (const pid of found) for (const [child, parent] of parents) if (parent === pid) found.push(child);
  return found.slice(1);
}

async function listParents(): Promise<[pid: number, parent: number][]> {
  if (process.platform === "linux") return listProcesses().map(({ pid, parentPid }) => [pid, parentPid]);
  const { stdout } = await promisify(execFile)("ps", ["-A", "-o", "pid=,ppid="]);
  return [...stdout.matchAll(/(\d+)\s+(\d+)/g)].map(([, pid, parent]) => [Number(pid), Number(parent)]);
}

export function killAll(pids: readonly number[]): void {
  for (const pid of pids) {
    try {
      process.kill(pid, "SIGKILL");
    } catch {
      // It has ended by itself.
    }
  }
}
