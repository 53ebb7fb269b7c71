import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { vi } from "vitest";
import { program } from "./programs.ts";

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as any;
  await once(server.close(), "close");
  return port;
}

/** A folder, and a way to run programs that refuse root in it. */
function serviceHome() {
  const home = mkdtempSync(join(tmpdir(), "agentlite-service-"));
  chmodSync(home, 0o777);
  // The capability lets it read a program that is installed in root's home.
  const nobody =
    "setpriv --reuid=65534 --regid=65534 --clear-groups --inh-caps=+dac_override --ambient-caps=+dac_override";
  const prefix = process.getuid?.() === 0 ? nobody.split(" ") : [];
  const options = {
    cwd: home,
    env: { PATH: process.env.PATH, HOME: home, USER: prefix.length ? "nobody" : process.env.USER },
  };
  const line = (argv) => [[...prefix, ...argv][0], [...prefix, ...argv].slice(1)] as const;
  return {
    home,
    run: (...argv) => execFileSync(...line(argv), { ...options, encoding: "utf8", stdio: "pipe" }),
    /** Starts a server, waits until `check` passes, and gives the function that stops it. */
    serve: async (argv, check, signal: NodeJS.Signals = "SIGKILL") => {
      const child = spawn(...line(argv), { ...options, stdio: "ignore" });
      const closed = once(child, "close");
      const stop = async () => (child.kill(signal), await closed, rmSync(home, { recursive: true, force: true }));
      await vi
        .waitFor(check, { timeout: 90_000, interval: 250 })
        .catch(async (error) => (await stop(), Promise.reject(error)));
      return stop;
    },
  };
}

/** A Gitea with the users `maintainer` and `visitor`, and their tokens. */
export async function startGitea() {
  const gitea = program("GITEA", "gitea", "conda-forge has gitea=1.25");
  const { home, run, serve } = serviceHome();
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const ini = `[server]\nHTTP_ADDR=127.0.0.1\nHTTP_PORT=${port}\nROOT_URL=${url}/\nOFFLINE_MODE=true\nDISABLE_SSH=true
[database]\nDB_TYPE=sqlite3\n[security]\nINSTALL_LOCK=true\n[cron.update_checker]\nENABLED=false\n[actions]\nENABLED=false\n`;
  writeFileSync(`${home}/app.ini`, ini);
  chmodSync(`${home}/app.ini`, 0o666);
  const command = [gitea, "--work-path", home, "--config", `${home}/app.ini`];
  run(...command, "migrate");
  const [maintainer, visitor] = ["maintainer", "visitor"].map((name) => {
    const fields = [
      "--username",
      name,
      "--random-password",
      "--email",
      `${name}@example.com`,
      "--must-change-password=false",
    ];
    return /\b[\da-f]{40}\b/.exec(
      run(...command, "admin", "user", "create", ...fields, "--access-token", "--access-token-scopes", "all"),
    )![0];
  });
  const stop = await serve([...command, "web"], () => fetch(`${url}/api/v1/version`));
  return { url, tokens: { maintainer, visitor }, stop };
}
