export type { Progress } from "./progress.ts";
export { LocalProvider, type LocalProviderOptions } from "./provider.ts";
