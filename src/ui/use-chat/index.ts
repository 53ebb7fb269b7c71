export { hasNewAnswers } from "./new-answers.ts";
export { watchChat, type WatchChatOptions, type WatchedChat } from "./watch-chat.ts";
export type { ChatMessage } from "./message.ts";
