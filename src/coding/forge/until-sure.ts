import { sleep, text } from "../../util/index.ts";
import { ForgeError } from "./api.ts";

const ATTEMPTS = 3;

/** Gives the URL of what was found or made. After an answer that leaves open whether it was made, this looks again. */
export async function untilSure(
  findOrMake: () => Promise<{ html_url?: unknown }>,
  signal: AbortSignal,
): Promise<string> {
  for (let attempt = 1; ; attempt++) {
    try {
      return text((await findOrMake()).html_url);
    } catch (error) {
      const isUnsure = error instanceof ForgeError && (error.statusCode ?? 500) >= 500;
      if (!isUnsure || attempt === ATTEMPTS) throw error;
      await sleep(1000 * attempt, signal);
    }
  }
}
