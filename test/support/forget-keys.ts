/**
 * Runs before each test file. A process remembers every API key that it has met, and a worker runs many files. A key
 * left by an earlier file would change this one's output: a stream holds back a last "s" that may begin "sk-".
 */
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { forgetKeys } from "../../src/core/secrets.ts";

forgetKeys();

// No test reads the config of whoever runs it, or writes to their folders.
process.env.AGENTLITE_TEST_HOME ??= mkdtempSync(`${tmpdir()}/agentlite-home-`);
process.env.XDG_CONFIG_HOME = `${process.env.AGENTLITE_TEST_HOME}/config`;
process.env.XDG_DATA_HOME = `${process.env.AGENTLITE_TEST_HOME}/data`;
