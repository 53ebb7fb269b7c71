import type { ReactNode } from "react";
import { ACCOUNTS } from "../lib/sign-in.ts";
import { SupportChat } from "./chat/chat.tsx";

export default function Page(): ReactNode {
  return (
    <>
      <header>
        <h1>Shop support</h1>
        <nav>
          Stand-in sign-in:
          {ACCOUNTS.map((account) => (
            <a key={account} href={`/sign-in?as=${account}`}>
              {account}
            </a>
          ))}
        </nav>
      </header>
      <SupportChat />
    </>
  );
}
