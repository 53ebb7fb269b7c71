import { resolvePipeline, revisePipeline } from "agentlite/pipelines";
import { gitIn } from "./github.ts";
import { forgeWith, HAPPY, shell, traced } from "./pipelines.ts";

export const BRANCH = "agentlite/issue-1";
export const [MAINTAINER, COLLEAGUE, STRANGER] = ["maintainer", "colleague", "stranger"].map((login) => ({
  login,
  type: "User",
}));
export const NOTE = shell("echo '# Doubles.' >> double.sh");

/** A forge on which `resolve` has opened pull request 2. */
export async function opened(files = {}) {
  const forge = await forgeWith(files);
  const { hub, optionsFor } = forge;
  await resolvePipeline(optionsFor(HAPPY)).run({ target: "1" });
  const git = gitIn(hub.clone);
  return {
    ...forge,
    tip: () => hub.remote("rev-parse", BRANCH),
    revise: (replies, input = {}, options = {}): Promise<any> =>
      traced(revisePipeline, optionsFor(replies, options), { target: "2", ...input }),
    says: (body, user = COLLEAGUE) => hub.add("comments", { issue: 2, body }, user),
    /** A person's commit on a branch of the remote. */
    push: (changes, branch = BRANCH) => {
      git("fetch", "../acme/shop.git", branch);
      git("checkout", "FETCH_HEAD");
      return hub.commit(changes, `refs/heads/${branch}`);
    },
  };
}
