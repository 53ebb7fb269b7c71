import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { promisify } from "node:util";
import { onTestFinished } from "vitest";
import { root } from "./basics.ts";
import { until } from "./served.ts";
import { freePort } from "./services.ts";

const NEXT = "node_modules/next/dist/bin/next";
/** The tests' own NODE_ENV is not one that Next.js knows. */
const envWith = (more) => ({ ...process.env, NODE_ENV: undefined, NEXT_TELEMETRY_DISABLED: "1", ...more });

export async function runIn(cwd, [command, ...args], env = {}) {
  const done = promisify(execFile)(command, args, { cwd, env: envWith(env) });
  return (await done.catch(({ stdout, stderr }) => Promise.reject(new Error(stdout + stderr)))).stdout;
}

export const buildApp = (app, env?) => runIn(app, [process.execPath, NEXT, "build"], env);

/** A copy of the support example with its own packages, and this build of the library as a user would install it. */
export async function installSupportApp(app) {
  cpSync(`${root}/examples/support-server`, app, {
    recursive: true,
    filter: (path) => !/node_modules|\.next/.test(path),
  });
  const packed = (await runIn(root, ["npm", "pack", "-s", "--ignore-scripts", "--pack-destination", app])).trim();
  writeFileSync(
    `${app}/package.json`,
    readFileSync(`${app}/package.json`, "utf8").replace("file:../..", `file:${packed}`),
  );
  await runIn(app, ["npm", "install"]);
}

/** Starts `next start` or `next dev`, and waits until it listens. That loads none of the app's routes. */
export async function startApp(app, { command = "start", port = 0, env = {} } = {}) {
  port ||= await freePort();
  const origin = `http://127.0.0.1:${port}`;
  const args = [NEXT, command, "--hostname", "127.0.0.1", "--port", `${port}`];
  const child = spawn(process.execPath, args, {
    cwd: app,
    env: envWith({ PUBLIC_URL: origin, ...env }),
    detached: true,
  });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  const closed = once(child, "close");
  const kill = async () => (child.signalCode ?? child.exitCode ?? process.kill(-child.pid!, "SIGKILL"), closed);
  onTestFinished(async ({ task }) => {
    await kill();
    if (task.result?.state === "fail") console.log(output);
  });
  await until(() => (output.includes("Ready") ? undefined : Promise.reject(new Error(output))));
  return { origin, port, kill };
}
