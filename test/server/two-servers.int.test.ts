import { createMemoryStore } from "agentlite";
import { openSqliteStore } from "agentlite/sqlite";
import { describe, onTestFinished } from "vitest";
import { tempDir } from "../support/basics.ts";
import { serve } from "../support/served.ts";
import { twoServerTests } from "./two-servers.ts";

describe("in memory", () =>
  twoServerTests(async (agents, options) => {
    const store = createMemoryStore();
    return [await serve(agents, { store, ...options }), await serve(agents, { store, ...options })];
  }));

describe("on SQLite", () =>
  twoServerTests(async (agents, options) => {
    const path = `${tempDir()}/runs.db`;
    const start = async () => {
      const store = await openSqliteStore(path);
      onTestFinished(() => store.close());
      return serve(agents, { store, ...options });
    };
    return [await start(), await start()];
  }));
