/** Puts the app together from its environment. */
import { appendFileSync, mkdirSync } from "node:fs";
import type { ChatProvider } from "agentlite";
import { loadConfig } from "agentlite/config";
import { openPostgresStore } from "agentlite/postgres";
import { openSqliteStore } from "agentlite/sqlite";
import { supportAgent } from "./agent.ts";
import { supportApi } from "./api.ts";
import type { Office } from "./invoices.ts";
import { openShop } from "./shop.ts";

const { DATABASE_URL, MODEL, FALLBACK_MODEL, LINK_SECRET = "", WEBHOOK_SECRET, CRON_SECRET } = process.env;
const { DATA_FOLDER = ".agentlite", PUBLIC_URL = "http://127.0.0.1:3000" } = process.env;

const config = await loadConfig();
let provider: ChatProvider;

function inDataFolder(name: string): string {
  mkdirSync(DATA_FOLDER, { recursive: true });
  return `${DATA_FOLDER}/${name}`;
}

export const office: Office = {
  store: await (DATABASE_URL ? openPostgresStore(DATABASE_URL) : openSqliteStore(`${DATA_FOLDER}/runs.db`)),
  depsFor: (user = "", tenant) => ({ user, shop: openShop(inDataFolder(`payments-${tenant}.txt`)) }),
  webhookSecret: WEBHOOK_SECRET,
};

export const handler = supportApi({
  ...office,
  // The function is given each run's deps, so every shop could have a model or a key of its own.
  support: supportAgent(
    () => (provider ??= config.createProvider(MODEL)),
    FALLBACK_MODEL ? [config.createProvider(FALLBACK_MODEL)] : [],
  ),
  links: { url: `${PUBLIC_URL}/api/ai`, secret: LINK_SECRET },
  // A stand-in for your mail service.
  sendMail: ({ to, text }) => appendFileSync(inDataFolder("mail.txt"), `${to}: ${text}\n`),
  background: CRON_SECRET === undefined,
});
