import { writeFileSync } from "node:fs";
import { configJsonSchema } from "../src/config/schema.ts";

writeFileSync("agentlite.schema.json", `${JSON.stringify(configJsonSchema(), null, 2)}\n`);
