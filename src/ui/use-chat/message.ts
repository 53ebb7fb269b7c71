/** What these helpers read of the AI SDK's `UIMessage`. */
export interface ChatMessage {
  readonly id: string;
  readonly role: string;
  readonly metadata?: unknown;
  readonly parts: readonly {
    readonly type: string;
    readonly state?: string;
    readonly toolCallId?: string;
    readonly callProviderMetadata?: Readonly<Record<string, Readonly<Record<string, unknown>> | undefined>>;
    readonly approval?: { readonly id: string };
  }[];
}
