/** A pull request's description: what changed and why, and below that one section that is ours to keep up to date. */
import { digest } from "../../util/index.ts";
import { closeBlocks } from "../forge/internal.ts";

/** Its first marker holds a digest of what stood above it when we wrote that, to tell whether a person has edited it. */
const SECTION = /\s*<!-- agentlite:section-(\w*) -->([^]*?)<!-- agentlite:section-end -->/;
const ROUND = /^- Round \d+: .*/gm;

/** All texts must be fit to be posted. */
export function describePull(pull: { lead: string; issue: number; facts: string; lastComment?: number }): string {
  const { lead, issue, facts, lastComment = 0 } = pull;
  const above = `${closeBlocks(lead)}\n\nCloses #${issue}.`;
  return `${above}${section(digest(above), facts)}\n<!-- agentlite:seen-${lastComment || 0} -->`;
}

/** The id of the last comment on its issue that the pull request's first run has seen, if it says so. */
export function lastCommentSeen(source: string): number | undefined {
  const [, id] = /<!-- agentlite:seen-(\d+) -->/.exec(source) ?? [];
  return id === undefined ? undefined : Number(id);
}

/** Adds a round to the section, and renews its facts. What stands above it is replaced only if it is still as we wrote it. */
export function withRound(source: string, round: { line: string; facts: string; lead: string }): string {
  const text = source.replaceAll("\r\n", "\n");
  const found = SECTION.exec(text);
  const [whole = "", seal = "", inside = ""] = found ?? [];
  const above = text.slice(0, found?.index).trim();
  const below = found ? text.slice(found.index + whole.length) : "";
  const rounds = [...new Set([...(inside.match(ROUND) ?? []), round.line])].join("\n");
  const content = `Since it was opened:\n${rounds}\n\n${round.facts}`;
  if (!round.lead || seal !== digest(above)) return closeBlocks(above) + section(seal, content) + below;
  const renewed = [closeBlocks(round.lead), /^Closes #\d+\.$/m.exec(above)?.[0]].filter(Boolean).join("\n\n");
  return renewed + section(digest(renewed), content) + below;
}

function section(seal: string, content: string): string {
  return `\n\n<!-- agentlite:section-${seal} -->\n\n---\n\n${closeBlocks(content)}\n\n<!-- agentlite:section-end -->`;
}
