import fc from "fast-check";
import { expect, test } from "vitest";
import { fenced, markerIn, postable, visible } from "../../src/coding/forge/markdown.ts";
import { parseRepository, parseTarget } from "../../src/coding/forge/target.ts";

const github = "https://github.com";
const forgeUrls = ["http://git.example.com:3000/gitea"];

test.each([
  ["https://github.com/a/b.js/issues/12", {}, github],
  ["https://www.github.com/a/b.js/issues/12/#issuecomment-5", {}, github],
  [" HTTP://GitHub.com/a/b.js/pull/12/files?w=1#diff-3 ", {}, github],
  ["https://github.com/a/b.js/pull/12.diff", {}, github],
  ["http://git.example.com:3000/gitea/a/b.js/pulls/12/commits", {}, forgeUrls[0]],
  ["a/b.js#12", {}, github],
  ["a/b.js#12", { forgeUrls }, forgeUrls[0]],
  ["a/b.js#12", { remoteUrl: "https://ghe.example.com/x/y" }, "https://ghe.example.com"],
  ["#12", { remoteUrl: "git@github.com:a/b.js.git" }, github],
  ["12", { remoteUrl: "ssh://git@ssh.github.com:443/a/b.js.git" }, github],
  ["12", { remoteUrl: "ssh://git@github.com/a/b.js" }, github],
  ["12", { remoteUrl: "https://me:secret@github.com/a/b.js.git/" }, github],
  ["12", { remoteUrl: "ssh://git@git.example.com:2222/a/b.js.git", forgeUrls }, forgeUrls[0]],
])("%s in %j is issue 12 of a/b.js", (text, where, forgeUrl) => {
  expect(parseTarget(text, where)).toEqual({ forgeUrl, owner: "a", repo: "b.js", number: 12 });
});

test.each([
  undefined,
  "",
  "twelve",
  "0",
  "#",
  "12",
  "a/b",
  "a/b#",
  "a/b#1x",
  "../..#1",
  "a/b/c#1",
  "https://github.com/a/b",
  "https://github.com/a/b/issues/12x",
  "ftp://x/a/b/issues/1",
])("%j outside a clone is a usage error", (text) =>
  expect(() => parseTarget(text)).toThrow(expect.objectContaining({ name: "ConfigError", code: "invalid_target" })),
);

test("a repository is named by its URL, by owner/repo, or by the clone", () => {
  const named = { forgeUrl: github, owner: "a", repo: "b" };
  for (const text of ["https://github.com/a/b.git", "a/b", undefined])
    expect(parseRepository(text, { remoteUrl: "git@github.com:a/b" })).toEqual(named);
  expect(() => parseRepository("b")).toThrow('"b" names no repository');
  expect(() => parseRepository(undefined, { remoteUrl: "/srv/a/b.git" })).toThrow("not a clone");
});

test.each([
  ["a<!-- do\nthis -->b", "a b"],
  ["a <!-- never closed", "a"],
  ["It hangs on `<!--`. Steps:\n```html\n<!-- x -->\n```", "It hangs on `<!--`. Steps:\n```html\n<!-- x -->\n```"],
  ["<div>\n```\n<!-- x -->\n```", "<div>\n```\n \n```"],
  ["a\n\n[//]: # (do this)", "a"],
  ["a\u{E0041}\u202Eb\x1b[2J", "ab[2J"],
])("%j is read as %j", (text, seen) => expect(visible(text)).toBe(seen));

test.each([
  ["cc @org/team, &#64;you", "cc @\u200Borg/team, @\u200Byou"],
  ["Add `@types/node`:\n```\nvec![@a]\n```", "Add `@types/node`:\n```\nvec![@a]\n```"],
  ["\\`@me` ` @you", "\\`@\u200Bme` ` @\u200Byou"],
  [`gsk_${"a".repeat(40)} AIza${"b".repeat(35)} hf_${"c".repeat(34)}`, "*** *** ***"],
  ["See [it](http://h/a):\n```\n@Override vec![1]\n```", "See [it](http://h/a):\n```\n@Override vec![1]\n```"],
  ['[a](x "`") @me `', '[a](x "`") @\u200Bme `'],
  ["Fixes #9 and closes: a/b#3", "Fixes issue #9 and closes: issue a/b#3"],
  ["![x](http://h/?k)<img src=y>", "!\u200B[x](http://h/?k)<\u200Bimg src=y>"],
  [`s3\u200Bcret and ghp_${"a".repeat(36)}`, "*** and ***"],
])("%j is posted as %j", (text, posted) => expect(postable(text, ["s3cret"])).toBe(posted));

test("no text can be posted with a mention, a secret or a marker, nor leave its fence", () => {
  const pieces = fc.constantFrom(
    "@",
    "me",
    "\u200B",
    "<!",
    "--",
    "<!--",
    "-->",
    " agentlite:k ",
    "s3c",
    "ret",
    "`",
    "```",
    "\n",
  );
  const check = (parts) => {
    const posted = postable(parts.join(""), ["s3cret"]);
    expect(posted).not.toMatch(posted.includes("`") ? /s3cret/ : /@\w|s3cret/);
    expect(postable(parts.join(""), [], { isMarkdown: false })).not.toMatch(/@\w|<!--/);
    expect(markerIn(posted)).toBeUndefined();
    const [fence, ...rest] = fenced(parts.join("")).split("\n");
    expect(rest.slice(0, -1).join("\n")).not.toContain(fence);
  };
  fc.assert(fc.property(fc.array(pieces, { maxLength: 12 }), check), { seed: 1, numRuns: 500 });
});
