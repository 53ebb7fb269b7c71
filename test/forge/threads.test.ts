import { expect, test } from "vitest";
import { People } from "../../src/coding/forge/people.ts";
import { Reviews } from "../../src/coding/forge/reviews.ts";

/** Gitea's API cannot resolve a conversation, so its replies are written out here. Every comment is on one line. */
async function threadsOnGitea(reviews: { body?: string; comments: object[] }[]) {
  const user = { login: "maintainer" };
  let id = 0;
  const api: any = {
    isGitHub: false,
    request: async () => user,
    list: async (_, { review_id: review }) =>
      review === undefined
        ? reviews.map(({ body = "" }, index) => ({ id: index, user, body, comments_count: 1 }))
        : reviews[review]!.comments.map((each) => ({
            id: ++id,
            user,
            path: "a.ts",
            position: 10,
            pull_request_review_id: review,
            ...each,
          })),
  };
  const forge = new Reviews(api, new People(api, { owner: "maintainer", isApp: false }), new AbortController().signal);
  return forge.threads(2, await forge.list(2));
}

test("a later review of a line whose conversation is resolved begins a new one", async () => {
  const settled = [{ body: "Rename it.", resolver: { login: "maintainer" } }, { body: "Thanks." }];
  expect(await threadsOnGitea([{ comments: settled }, { comments: [{ body: "It leaks." }] }])).toMatchObject([
    { isResolved: true, comments: [{ body: "Rename it." }, { body: "Thanks." }] },
    { isResolved: false, comments: [{ body: "It leaks." }] },
  ]);
});

test("a finding of ours is ours, also when it is not the first comment on its line", async () => {
  const ours = { body: "Findings.\n\n<!-- agentlite:review-1 -->", comments: [{ body: "It leaks." }] };
  const [thread] = await threadsOnGitea([{ comments: [{ body: "Why?" }] }, ours]);
  expect(thread!.comments.map(({ key }) => key)).toEqual([undefined, "review-1"]);
});
