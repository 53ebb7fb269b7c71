import { readFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { root, tempDir } from "../support/basics.ts";
import { startNode } from "../support/cli.ts";

const MAX_HISTORIES = 2000;

/** Faults that the code has had, each with the rules that may tell of it and the edits that put it back. */
const FAULTS: [string, RegExp, ...[file: string, from: string, to: string][]][] = [
  [
    "Stop cancels a refund that waits",
    /keeps_waits/,
    ["server/chat.ts", "replying.filter(({ kind }) => kind === QUEUED)", "rows"],
  ],
  [
    "regenerating a later reply cancels a refund that waits",
    /keeps_waits/,
    ["server/chat.ts", "const rewind = await", "await this.#cancel(await this.#unfinished()); const rewind = await"],
  ],
  [
    "regenerating a reply pays again",
    /acts_once|tells_truth/,
    ["sessions/rewind.ts", "= keptCalls(session, dropped)", "= []"],
  ],
  [
    "the retry of OpenAI's client pays again",
    /acts_once/,
    ["server/openai/retries.ts", "if (earlier) return", "if (false) return"],
  ],
  [
    "a second server cannot stop a run",
    /acts_with_consent/,
    [
      "sessions/endings.ts",
      "} else if (!row.isCancelling) {",
      '} else if (!globalThis[Symbol.for("agentlite.simulatedProcess")]().held.has(row.driver)) { return; } else if (!row.isCancelling) {',
    ],
  ],
  [
    "a cancelled run goes on when its request comes again",
    /acts_with_consent|tells_truth/,
    [
      "runner/local-runner.ts",
      'if (result !== "refused") await',
      'if (result === "repeated") await askToResume(this.#store.backend, runId); if (result !== "refused") await',
    ],
  ],
  [
    "a message whose delivery to Temporal is lost stays queued",
    /settles/,
    ["runner/temporal/outbox.ts", "= this.#overdue(rows)", "= []"],
  ],
  [
    "a short outage fails woken runs for good",
    /settles/,
    ["runs/attempt.ts", "isUnattended ? sleepThroughOutage", "false ? sleepThroughOutage"],
  ],
  [
    "the fork of a deleted chat keeps its text",
    /keeps_apart/,
    ["runs/erase.ts", "(await backend.copies(origins))", "[]"],
  ],
  [
    "a customer can read the fork of their run",
    /keeps_apart/,
    ["server/service.ts", "|| forkedFrom !== undefined", ""],
  ],
  [
    "a refused steering message is missing from the page",
    /answers_all|tells_truth/,
    [
      "server/exchanges.ts",
      "if (start?.noteOn ||",
      "if ((message?.refused !== undefined && seq > 1) || start?.noteOn ||",
    ],
  ],
  [
    "a fork spends an old approval again",
    /acts_with_consent/,
    ["runs/fork.ts", "= withoutUnusedApprovals(copies)", "= copies"],
  ],
  [
    "a regenerate in an old tab pays again",
    /acts_once/,
    [
      "server/chat.ts",
      'throw chatChanged("That message is no',
      'return this.#post(sent, { after: exchanges.at(-1)?.id }); ("That message is no',
    ],
  ],
  [
    "a graph drops an edit over AG-UI",
    /answers_all/,
    [
      "server/ag-ui/routes.ts",
      "if (message && stored && isEdit(",
      'if (!chat.session.includes("/flow/") && message && stored && isEdit(',
    ],
  ],
  [
    "a race has another winner on a resume",
    /check/,
    ["journal/scope.ts", "return journal && (this.#home.#order", "return undefined && (this.#home.#order"],
  ],
];

test.for(FAULTS)("the simulation finds it if %s", async ([, rules, ...edits], { annotate }) => {
  const outfile = join(tempDir(), "long-run.mjs");
  const sources = new Map(
    edits.map(([file, from, to]) => {
      const path = join(root, "src", file);
      const text = readFileSync(path, "utf8");
      expect(text).toContain(from);
      return [path, text.replace(from, to)];
    }),
  );
  await build({
    entryPoints: [join(root, "test/simulation/long-run.ts")],
    outfile,
    bundle: true,
    platform: "node",
    format: "esm",
    logLevel: "error",
    banner: {
      js: 'import { createRequire as makeRequire } from "node:module"; const require = makeRequire(import.meta.url);',
    },
    plugins: [
      {
        name: "fault",
        setup: (bundler) =>
          bundler.onLoad({ filter: /\.ts$/ }, ({ path }) =>
            sources.has(path) ? { contents: sources.get(path), loader: "ts" } : undefined,
          ),
      },
    ],
  });
  const { stdout } = await startNode([outfile, "1", `${MAX_HISTORIES}`]).done;
  const [, rule = "none", seed] = /^(\w+), seed (\d+)$/m.exec(stdout) ?? [];
  await annotate(`${rule} in history ${seed}`);
  expect(rule).toMatch(rules);
});
