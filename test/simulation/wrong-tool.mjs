import { Agent, tool } from "agentlite";
import { MockProvider } from "agentlite/testing";

const refund = tool({ name: "refund", description: "", onCrash: "rerun", run: (_, { deps }) => deps.push("paid") });

export default () => new Agent({ name: "support", provider: new MockProvider([]), tools: [refund] });
export const world = () => [];
export const messages = ["Refund order 17."];
