// The module for the `agentlite` command. Node 20 cannot load TypeScript until tsx is imported.
import "tsx";

const { createAgent } = await import("./agent.ts");
const { chooseModel } = await import("./model.ts");

export default createAgent(chooseModel());

// What the users of `npm run simulate` choose from.
export const messages = ["Where is order 18?", "Refund order 17", "Any news?"];
