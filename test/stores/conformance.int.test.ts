import { createMemoryStore } from "agentlite";
import { openSqliteStore } from "agentlite/sqlite";
import { describe, onTestFinished } from "vitest";
import { tempDir } from "../support/basics.ts";
import { storeConformance } from "./conformance.ts";

describe("the memory store", () => storeConformance(async () => createMemoryStore()));

describe("the SQLite store", () =>
  storeConformance(async () => {
    const store = await openSqliteStore(`${tempDir()}/deep/runs.db`);
    onTestFinished(() => store.close());
    return store;
  }));
