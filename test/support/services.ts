import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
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
  const nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups";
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
      let child, closed;
      const start = () => (closed = once((child = spawn(...line(argv), { ...options, stdio: "ignore" })), "close"));
      // Temporal picks further ports of its own, and exits if one has been taken meanwhile.
      const startAndCheck = () => (child?.exitCode === null || void start(), check());
      const stop = async () => (child.kill(signal), await closed, rmSync(home, { recursive: true, force: true }));
      await vi
        .waitFor(startAndCheck, { timeout: 90_000, interval: 250 })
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
  const [maintainer, visitor, helper] = ["maintainer", "visitor", "helper"].map((name) => {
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
  return { url, tokens: { maintainer, visitor, helper }, stop };
}

/** A PostgreSQL. `database()` gives the URL of a new, empty one. */
export async function startPostgres() {
  const postgres = program("POSTGRES", "postgres", "Debian and conda-forge have postgresql");
  const { home, run, serve } = serviceHome();
  const port = await freePort();
  run(
    postgres.replace(/postgres$/, "initdb"),
    "-D",
    `${home}/data`,
    "-U",
    "agents",
    "-A",
    "trust",
    "-E",
    "UTF8",
    "--no-sync",
  );
  const urlOf = (name) => `postgres://agents:pass-3f9a@127.0.0.1:${port}/${name}`;
  const sql = async (text, url = urlOf("postgres")) => {
    // A connection that is lost fails its query too.
    const client = new pg.Client(url).on("error", () => {});
    await client.connect();
    return (await client.query(text).finally(() => client.end())).rows;
  };
  // With fsync, a restart first syncs every file of the hundred databases that the tests have made.
  const stop = await serve(
    [postgres, "-D", `${home}/data`, "-h", "127.0.0.1", "-p", `${port}`, "-k", "", "-c", "fsync=off"],
    () => sql("SELECT 1"),
    "SIGINT",
  );
  let count = 0;
  const database = async (name = `test${++count}`) => (await sql(`CREATE DATABASE ${name}`), urlOf(name));
  return { database, sql, stop };
}

export async function startTemporal() {
  const temporal = program("TEMPORAL", "temporal", "conda-forge has temporalio-cli");
  const { run, serve } = serviceHome();
  const port = await freePort();
  const address = `127.0.0.1:${port}`;
  const flags = `--ip 127.0.0.1 --port ${port} --headless --dynamic-config-value frontend.enableServerVersionCheck=false`;
  const ask = (...args) => run(temporal, ...args, "--address", address);
  const stop = await serve([temporal, "server", "start-dev", ...flags.split(" ")], () => ask("workflow", "list"));
  return { address, ask, stop };
}
