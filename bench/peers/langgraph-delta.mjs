// LangGraph with its opt-in (beta) DeltaChannel, which stores writes, not whole states.
import { DeltaChannel } from "@langchain/langgraph";
import { graph as base } from "./langgraph.mjs";

export const graph = (options) => base(options, new DeltaChannel((state, writes) => state.concat(...writes)));
