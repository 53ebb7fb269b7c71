import type { VNode } from "preact";
import type { SourcePart } from "../../../index.ts";

/** What a reply cites. Only an address on the web becomes a link. */
export function Source({ source: { id, title, url } }: { readonly source: SourcePart }): VNode {
  const name = title ?? url;
  return (
    <div class="quiet">
      [{id}]{" "}
      {url !== undefined && /^https?:\/\//i.test(url) ? (
        <a href={url} target="_blank" rel="noreferrer">
          {name}
        </a>
      ) : (
        name
      )}
    </div>
  );
}
