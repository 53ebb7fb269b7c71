import type { Deps } from "./agent.ts";

/** The handbook of a made-up company. */
export const index: Deps["index"] = [
  { url: "https://handbook.example/leave", text: "Staff get 27 days of paid leave a year." },
  { url: "https://handbook.example/equipment", text: "A laptop is replaced after 36 months." },
  { url: "https://handbook.example/travel", text: "Meals on a work trip are covered up to 45 euros." },
];
