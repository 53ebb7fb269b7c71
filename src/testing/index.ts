export { callTool, type MockCall, type MockMessage, MockProvider, type MockReply } from "./mock-provider.ts";
export { testContext } from "./test-context.ts";
