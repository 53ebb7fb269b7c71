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

const SYSTEM =
  "PATH HOME USER LOGNAME SHELL TERM TZ TMPDIR LANG LANGUAGE LC_\\w+ SystemRoot SystemDrive ComSpec PATHEXT TEMP TMP";
const TOOLCHAINS = `JAVA_HOME GOROOT GOPATH GOTOOLCHAIN CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN VIRTUAL_ENV CONDA_PREFIX PYTHONPATH
  PYENV_ROOT PYENV_VERSION NVM_DIR VOLTA_HOME COREPACK_HOME NODE_ENV LD_LIBRARY_PATH`;
const NETWORK = `https?_proxy no_proxy SSL_CERT_(FILE|DIR) NODE_EXTRA_CA_CERTS (REQUESTS|CURL)_CA_BUNDLE npm_config_registry
  PIP_(INDEX_URL|TRUSTED_HOST|CERT) UV_(DEFAULT_INDEX|INDEX_URL) GOPROXY GONOSUMDB GOSUMDB`;
const NEEDED = new RegExp(`^(${[SYSTEM, TOOLCHAINS, NETWORK].join(" ").replace(/\s+/g, "|")})$`, "i");

/** Only what programs need to run, and the variables that are named in `passed`. No name says whether a value is a secret. */
export function shortEnv(
  secrets: readonly string[],
  passed: readonly string[] = [],
): Record<string, string | undefined> {
  const hasPassword = (value = ""): boolean => /:\/\/[^/\s]*@/.test(value);
  const needed = Object.entries(childEnv(secrets)).filter(([name, value]) => NEEDED.test(name) && !hasPassword(value));
  return Object.fromEntries([...needed, ...passed.map((name) => [name, process.env[name]])]);
}
