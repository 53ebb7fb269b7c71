export { isOfTrial } from "./run-search.ts";
