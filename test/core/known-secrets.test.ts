import { expect, test } from "vitest";
import { maskKnownKeys, secretsIn } from "../../src/core/known-secrets.ts";

test.each([
  ["DB_PASSWORD", "123456", true],
  ["APIKEY", "0a1b2c3d", true],
  ["SERVICE_KEY2", "hush", true],
  ["AWS_SECRET_ACCESS_KEY", `/${"aB3/".repeat(9)}xyz`, true],
  ["GOOGLE_APPLICATION_CREDENTIALS", "/home/me/.config/gcloud/application_default_credentials.json", false],
  ["USE_TOKEN", "true", false],
  ["MAX_TOKENS", "4096", false],
  ["GIT_CONFIG_KEY_0", "safe.directory", false],
  ["KEYBOARD", "dvorak", false],
])("%s=%s counts as a secret: %s", (name, value, isSecret) => {
  expect(secretsIn({ [name]: value })).toEqual(isSecret ? [value] : []);
});

test("a list of keys is a secret, and so is each of them", () => {
  const keys = ["first-0123456789", "second-0123456789"];
  expect(secretsIn({ API_KEYS: keys.join(", ") })).toEqual([keys.join(", "), ...keys]);
});

test.each(["sk-", "ghp_", "github_pat_", "npm_", "hf_", "gsk_", "AIza"])(
  "a key that begins with %s is masked",
  (start) => {
    expect(maskKnownKeys(`Use ${start}${"a1".repeat(18)}, not ${start}.`)).toBe(`Use ***, not ${start}.`);
  },
);
