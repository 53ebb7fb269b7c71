import { MAX_DELAY_MS, onAbort } from "../../util/abort.ts";
import { APIConnectionError, APITimeoutError, ChatProviderError, errorCode, errorMessage } from "../../core/errors.ts";
import type { Reply } from "../../core/message.ts";
import type { Bytes } from "../wire-body.ts";
import { type Assembler, BodyReader } from "./body-reader.ts";
import { errorFromStatus } from "./status-error.ts";
import type { Receiver, Transport } from "./transport.ts";

export interface ResponseLimits {
  readonly firstByteTimeoutMs: number;
  readonly idleTimeoutMs: number;
  readonly timeoutMs: number;
  readonly maxResponseBytes: number;
}

export interface Exchange {
  readonly transport: Transport;
  readonly host: string;
  readonly body: Bytes;
  readonly assembler: Assembler;
  readonly limits: ResponseLimits;
  readonly signal: AbortSignal;
}

const MAX_ERROR_CHARS = 65_536;
/** How long a server gets to end its response after the end marker, which lets the connection be used again. */
const AFTER_CLOSE_MS = 250;
/** How long to wait for usage and the end marker once the reply is whole. */
const AFTER_FINISH_MS = 5000;

/** One request and its response. Once the reply is whole, nothing that happens to the connection can fail it. */
export function exchange({ transport, host, body, assembler, limits, signal }: Exchange): Promise<Reply> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const reader = new BodyReader(assembler);
    const startedAt = performance.now();
    let heardAt: number | undefined;
    let received = 0;
    let refusal: { status: number; header: (name: string) => string | undefined; body: string } | undefined;
    let isSettled = false;
    let timer: ReturnType<typeof setTimeout> | undefined;
    let timerAt = Infinity;

    const settle = (outcome: () => Reply, isEnded = false): void => {
      if (isSettled) return;
      isSettled = true;
      clearTimeout(timer);
      unsubscribe();
      if (!isEnded) hangUp();
      try {
        resolve(outcome());
      } catch (error) {
        reject(error);
      }
    };
    const fail = (error: unknown): void => settle(() => raise(error));
    const conclude = (otherwise: () => Error): Reply => {
      if (refusal) throw errorFromStatus(refusal.status, refusal.body, refusal.header);
      reader.end();
      if (assembler.isFinished || assembler.isClosed) return assembler.reply();
      throw otherwise();
    };

    // One timer serves every limit. It is moved only when a deadline comes nearer, not for each chunk.
    const patienceMs = (): number => {
      if (heardAt === undefined) return limits.firstByteTimeoutMs;
      const afterReply = assembler.isClosed ? AFTER_CLOSE_MS : assembler.isFinished ? AFTER_FINISH_MS : Infinity;
      return Math.min(limits.idleTimeoutMs, afterReply);
    };
    const watch = (): void => {
      const due = Math.min((heardAt ?? startedAt) + patienceMs(), startedAt + limits.timeoutMs);
      if (due >= timerAt) return;
      const now = performance.now();
      if (due <= now) return settle(() => conclude(() => timedOut(now - startedAt >= limits.timeoutMs)));
      clearTimeout(timer);
      timerAt = due;
      timer = setTimeout(() => ((timerAt = Infinity), watch()), Math.min(Math.ceil(due - now), MAX_DELAY_MS));
    };
    const timedOut = (isOverall: boolean): Error => {
      const option = isOverall ? "timeoutMs" : heardAt === undefined ? "firstByteTimeoutMs" : "idleTimeoutMs";
      const what = isOverall ? "did not finish its reply within" : "sent nothing for";
      return new APITimeoutError(`${host} ${what} ${limits[option]} ms. Try again, or raise ${option}.`);
    };

    const receiver: Receiver = {
      onHead(status, header) {
        if (status < 200 || status > 299) refusal = { status, header, body: "" };
      },
      onText(text, isLast) {
        if (isSettled || assembler.isClosed) return;
        heardAt = performance.now();
        if (refusal) {
          refusal.body += text;
          if (refusal.body.length > MAX_ERROR_CHARS) settle(() => conclude(() => cut(host)));
        } else if ((received += text.length) > limits.maxResponseBytes) fail(tooLarge(host, limits));
        else {
          try {
            reader.feed(text);
          } catch (error) {
            fail(error);
          }
        }
        if (!isSettled && !isLast) watch();
      },
      onEnd: () => settle(() => conclude(() => cut(host)), true),
      onError: (error) => settle(() => conclude(() => unreachable(host, error, received > 0))),
    };
    const hangUp = transport(body, receiver);
    // A custom `fetch` may have aborted the signal by now, and `settle` needs both of these.
    let unsubscribe = (): void => {};
    unsubscribe = onAbort(signal, () => fail(signal.reason));
    if (!isSettled) watch();
  });
}

function raise(error: unknown): never {
  throw error;
}

function cut(host: string): Error {
  return new APIConnectionError(`The reply from ${host} was cut off before it was finished. Try again.`);
}

export function unreachable(host: string, error: unknown, hadStarted: boolean): Error {
  const cause = error instanceof Error && error.cause ? error.cause : error;
  const why = errorCode(cause) ?? errorMessage(cause);
  const message = hadStarted
    ? `The connection to ${host} broke during the reply (${why}). Try again.`
    : `Could not reach ${host} (${why}). Check the base URL, and that the server is running.`;
  return new APIConnectionError(message, { cause });
}

function tooLarge(host: string, { maxResponseBytes }: ResponseLimits): Error {
  const message = `The response from ${host} is over ${maxResponseBytes} bytes. Set maxTokens, or raise maxResponseBytes.`;
  return new ChatProviderError(message, { code: "response_too_large" });
}
