import { ConfigError, type Extension } from "../index.ts";

export interface RedactOptions {
  /** @default "[redacted]" */
  readonly replacement?: string;
}

/**
 * Takes every match out of all that comes into a run, before the store or the model gets it.
 *
 * @example
 * new Agent({ provider, use: [redact([/\b\d{4}( ?\d{4}){3}\b/g])] });
 */
export function redact(patterns: readonly RegExp[], { replacement = "[redacted]" }: RedactOptions = {}): Extension {
  if (!Array.isArray(patterns) || !patterns.every((pattern) => pattern instanceof RegExp)) {
    throw new ConfigError("invalid_option", "redact takes a list of regular expressions.");
  }
  // Without the `g` flag, or with `y`, all but the first match would stay.
  const rules = patterns.map(({ source, flags }) => ({ source, flags: `${flags.replace(/[gy]/g, "")}g`, replacement }));
  const everywhere = rules.map(({ source, flags }) => new RegExp(source, flags));
  return {
    name: "redact",
    redactionRules: rules,
    redact: (text) =>
      everywhere.reduce((rest, pattern) => rest.replace(pattern, (match) => match && replacement), text),
  };
}
