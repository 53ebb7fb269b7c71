/** Internal, and free to change: the parts of the config that `fix` and the pipelines read themselves. */
export { readConfig } from "./load.ts";
export { parseConfigData } from "./parse.ts";
export { STAGE_NAMES } from "./stage-names.ts";
export type { PipelineSettings } from "./types.ts";
export { Config } from "./config.ts";
export { folderConfigFile, readConfigText } from "./load.ts";
export { overlay } from "./parse.ts";
export { powersOf, withNamesForValues } from "./powers.ts";
export type { ConfigData } from "./types.ts";
