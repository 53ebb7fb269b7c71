import { AgentLiteError, ConfigError, type Store } from "../../index.ts";
import { errorMessage, missingPeer } from "../../core/internal.ts";
import { excerpt } from "../../util/index.ts";

export interface TemporalOptions {
  /** The server's `host:port`. */
  readonly address: string;
  /** The same for every client and worker. */
  readonly store: Store;
  /** @default "default" */
  readonly namespace?: string;
  /** Temporal's task queue. @default "agentlite" */
  readonly queue?: string;
  /** It turns TLS on. */
  readonly apiKey?: string;
  readonly tls?:
    | boolean
    | {
        readonly serverRootCACertificate?: Uint8Array;
        readonly clientCertPair?: { readonly crt: Uint8Array; readonly key: Uint8Array };
      };
}

export const CONNECTION_OPTIONS = ["address", "store", "namespace", "queue", "apiKey", "tls"];
export const DEFAULT_QUEUE = "agentlite";

export function checkConnection({ address, store }: TemporalOptions): void {
  if (typeof address !== "string" || !/^[\w.:[\]-]+$/.test(address)) {
    throw new ConfigError(
      "invalid_option",
      `Temporal's address must be like localhost:7233, but is ${JSON.stringify(address)}.`,
    );
  }
  if (typeof store?.getRun !== "function")
    throw new ConfigError("no_store", "Runs on Temporal need a store that the workers share. Pass { store }.");
}

export function missingSdk(cause: unknown): never {
  throw missingPeer(cause, {
    feature: "Temporal",
    install: "@temporalio/client @temporalio/worker @temporalio/workflow @temporalio/activity",
  });
}

export function temporalFailed(address: string, cause: unknown): Error {
  if (cause instanceof AgentLiteError) return cause;
  const why = excerpt(errorMessage(cause instanceof Error && cause.cause ? cause.cause : cause));
  return new AgentLiteError(
    "temporal_failed",
    `Temporal at ${address} failed (${why}). Check the address and the namespace, and that it is up.`,
    { cause },
  );
}

/** gRPC's CANCELLED, DEADLINE_EXCEEDED and UNAVAILABLE. */
const NO_ANSWER: readonly unknown[] = [1, 4, 14];

/** Whether a call failed without Temporal's word on it, so that it may have taken effect. */
export function isUnanswered(error: unknown): boolean {
  return error instanceof Error && (("code" in error && NO_ANSWER.includes(error.code)) || isUnanswered(error.cause));
}
