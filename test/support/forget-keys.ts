/**
 * Runs before each test file. A process remembers every API key that it has met, and a worker runs many files. A key
 * left by an earlier file would change this one's output: a stream holds back a last "s" that may begin "sk-".
 */
import { forgetKeys } from "../../src/core/secrets.ts";

forgetKeys();
