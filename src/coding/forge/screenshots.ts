/** The images that people have attached to an issue. Only the forge's own attachments are fetched. */
import { fetchThroughProxy } from "../../providers/http/internal.ts";

const MAX_IMAGES = 4;
const MAX_BYTES = 3_500_000;
const TIMEOUT_MS = 30_000;
/** Gitea's and GitHub's, with the id of the upload. Gitea's editor writes it without the forge's address. */
const ATTACHMENT =
  /(?<=[("'\s]|^)(https?:\/\/[^\s()"']*?)?\/?((?:user-attachments\/assets|attachments)\/[\da-f-]{36})(?=[)"'\s]|$)/g;

/** As `data:` URLs. One that cannot be had, or is no image, is left out. */
export async function fetchScreenshots(
  texts: readonly string[],
  { forgeUrl, token, signal }: { forgeUrl: string; token: string | undefined; signal: AbortSignal },
): Promise<string[]> {
  const paths = [...texts.join("\n").matchAll(ATTACHMENT)]
    .filter(([, place = forgeUrl]) => `${place}/`.startsWith(`${forgeUrl}/`))
    .map(([, , path]) => path);
  const fetchImage = async (path: string | undefined): Promise<string[]> => {
    // `fetch` drops the token when the forge redirects to another host.
    const response = await fetchThroughProxy(`${forgeUrl}/${path}`, {
      headers: token ? { authorization: `token ${token}` } : {},
      signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
    });
    const type = /^image\/(png|jpeg|gif|webp)\b/.exec(response.headers.get("content-type") ?? "")?.[0];
    const isWanted = response.ok && type && Number(response.headers.get("content-length")) <= MAX_BYTES;
    const bytes = isWanted ? Buffer.from(await response.arrayBuffer()) : await response.body?.cancel();
    return bytes && bytes.length <= MAX_BYTES ? [`data:${type};base64,${bytes.toString("base64")}`] : [];
  };
  const images = await Promise.all(
    [...new Set(paths)].slice(0, MAX_IMAGES).map((path) => fetchImage(path).catch(() => [])),
  );
  signal.throwIfAborted();
  return images.flat();
}
