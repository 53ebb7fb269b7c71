import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const src = fileURLToPath(new URL("src", import.meta.url));
const { exports } = JSON.parse(readFileSync(new URL("package.json", import.meta.url), "utf8"));
const floor = (percent: number): object => ({ lines: percent, statements: percent, functions: percent });

export default defineConfig({
  resolve: {
    // Each subpath of the package stands for its source.
    alias: Object.entries<string>(exports)
      .filter(([, path]) => path.startsWith("./dist/"))
      .map(([subpath, path]) => ({
        find: new RegExp(`^agentlite${subpath.slice(1)}$`),
        replacement: path.replace("./dist", src).replace(/\.js$/, ".ts"),
      })),
  },
  test: {
    unstubEnvs: true,
    // A time limit here only ends a test that hangs, so each leaves room for a slow and busy machine.
    expect: { poll: { timeout: 30_000 } },
    // No test mocks a module, so a worker loads the source once for all its files.
    isolate: false,
    setupFiles: ["test/support/forget-keys.ts"],
    // By default one core is left idle, and the tests spend much of their time waiting for git and other processes.
    maxWorkers: availableParallelism() + 1,
    projects: [
      {
        name: "unit",
        include: ["test/**/*.test.ts"],
        exclude: ["**/*.{int,slow}.test.ts", "test/{examples,services}/**"],
        testTimeout: 60_000,
      },
      { name: "integration", include: ["test/**/*.int.test.ts"], testTimeout: 120_000, hookTimeout: 120_000 },
      { name: "slow", include: ["test/**/*.slow.test.ts"], testTimeout: 600_000, hookTimeout: 120_000 },
      { name: "scenario", include: ["test/examples/*.test.ts"], testTimeout: 120_000 },
      {
        name: "services",
        include: ["test/services/*.test.ts"],
        testTimeout: 600_000,
        hookTimeout: 900_000,
        fileParallelism: false,
      },
    ].map((test) => ({ extends: true, test })),
    coverage: {
      include: ["src/**/*.ts"],
      // These need a real server, terminal or browser, and are run by `test:services`.
      exclude: [
        "src/runner/temporal/**",
        "src/cli/temporal.ts",
        "src/cli/chat/**",
        "src/stores/postgres*",
        "src/ui/report/page/**",
        "src/ui/studio/**",
      ],
      reporter: [["text", { skipFull: true, maxCols: 140 }]],
      thresholds: {
        ...floor(85),
        "src/core/{message,parse-message}.ts": floor(95),
        "src/core/{tool,toolset,tool-result,schema,schema-faults}.ts": floor(95),
        "src/{agent,config}/**": floor(90),
        ...Object.fromEntries(
          [
            "cli",
            "core",
            "doctor",
            "evals",
            "coding/fix",
            "coding/forge",
            "otel",
            "ui/report",
            "coding/pipelines",
            "graph",
            "workspace",
            "journal",
            "runner",
            "runs",
            "sessions",
            "views",
            "util",
            "mcp",
            "server",
            "simulation",
            "memory",
            "skills",
            "stores",
            "supervisor",
            "providers",
            "testing",
          ].map((name) => [`src/${name}/**`, floor(80)]),
        ),
      },
    },
  },
});
