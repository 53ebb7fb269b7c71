import { createHash } from "node:crypto";

/** How a content security policy names one inline script or style, with the quotes that it needs. */
export function policyHash(content: string): string {
  return `'sha256-${createHash("sha256").update(content).digest("base64")}'`;
}
