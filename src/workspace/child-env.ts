const WITHHELD =
  /^(OPENAI|AZURE_OPENAI|ANTHROPIC|OPENROUTER|DEEPSEEK|GROQ|GEMINI|GOOGLE|MISTRAL|XAI|TOGETHER|COHERE|HF|GH|GITHUB|GITLAB|GITEA|FORGEJO|ACTIONS|TEMPORAL|AGENTLITE)_\w*(KEY|TOKEN)$|^AGENTLITE_STORE$|^AWS_BEARER_TOKEN_BEDROCK$|^NODE_TEST_CONTEXT$|^FORCE_COLOR$/;
/** Set when we are run from a hook, they would point a child's git at the user's repository, or have it log a token. */
const GIT_STATE = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX|TRACE.*|CURL_VERBOSE)$/;
/** A shorter secret counts only as a whole value, since it may be part of any other. */
const DISTINCT_CHARS = 16;

/** Our environment without the usual keys and tokens, and without any variable that holds one of those or of `named`. */
export function childEnv(named: readonly string[]): Record<string, string | undefined> {
  const usual = Object.entries(process.env).flatMap(([name, value = ""]) =>
    WITHHELD.test(name) && value.length >= DISTINCT_CHARS ? [value] : [],
  );
  const secrets = [...named, ...usual];
  const holds = (value: string, secret: string): boolean =>
    secret.length < DISTINCT_CHARS ? value.trim() === secret : value.includes(secret);
  return Object.fromEntries(
    Object.entries(process.env).flatMap(([name, value = ""]) => {
      if (WITHHELD.test(name) || GIT_STATE.test(name)) return [];
      if (!secrets.some((secret) => holds(value, secret))) return [[name, value]];
      // Git refuses to run if one of these is missing.
      return name.startsWith("GIT_CONFIG_VALUE_") ? [[name, ""]] : [];
    }),
  );
}
