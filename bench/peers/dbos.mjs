import { DBOS } from "@dbos-inc/dbos-sdk";

/** A workflow that takes this many steps, one after another, and gives the sum of their results. */
export async function open({ url, steps, connections }) {
  const workflow = DBOS.registerWorkflow(
    async () => {
      let sum = 0;
      for (let index = 0; index < steps; index++)
        sum += await DBOS.runStep(async () => index, { name: `step-${index}` });
      return sum;
    },
    { name: "bench" },
  );
  DBOS.setConfig({ name: "bench", systemDatabaseUrl: url, systemDatabasePoolSize: connections, logLevel: "error" });
  await DBOS.launch();
  return { run: () => workflow(), close: () => DBOS.shutdown() };
}
