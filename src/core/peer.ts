import { ConfigError, errorCode } from "./errors.ts";

/** The error for an optional package that could not be loaded: what to install if it is missing, else `cause` itself. */
export function missingPeer(cause: unknown, { feature, install }: { feature: string; install: string }): unknown {
  if (!errorCode(cause)?.endsWith("MODULE_NOT_FOUND")) return cause;
  return new ConfigError(
    "peer_missing",
    `${feature} needs a package that is not installed. Run: npm install ${install}`,
    { cause },
  );
}
