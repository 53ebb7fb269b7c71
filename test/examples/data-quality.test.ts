import { MockProvider } from "agentlite/testing";
import { expect, test } from "vitest";
import { dataQualityAgent } from "../../examples/data-quality/agent.ts";
import { readTable } from "../../examples/data-quality/table.ts";
import { readText } from "../../examples/read-text.ts";
import { calls, resultsOf, root, tempDir } from "../support/basics.ts";

const orders = await readText(`${root}/examples/data-quality/orders.csv`);

async function check(content) {
  const table = readTable(await readText(`${tempDir({ "a.csv": content })}/a.csv`));
  const agent = dataQualityAgent(
    new MockProvider(["Looks fine.", calls("validate_csv", "find_anomalies", "suggest_fixes"), "Done."]),
  );
  expect(await agent.run("Check my file.", { deps: { table } })).toBe("Done.");
  return resultsOf(agent.history);
}

test("a clean file has no findings", async () => {
  expect(await check('name,amount\n"Doe, J",1.5\nb,2\n')).toEqual(Array(3).fill("0 found in 2 rows."));
});

test("a faulty file's problems are found by line, each with a fix", async () => {
  const [invalid, anomalies, fixes] = await check(orders);
  expect(invalid).toBe(
    '3 found in 8 rows.\nline 5, quantity: "two" is not a number.\nline 7, price: The value is missing.\nline 9: Repeats line 8.',
  );
  expect(anomalies).toBe(
    '2 found in 8 rows.\nline 5, city: "oslo" is "Oslo" elsewhere.\nline 6, price: 2150 is far from the usual 22.4.',
  );
  expect(fixes).toContain('Write "Oslo".');
});

test.each([
  ["empty", "", /no data rows/],
  ["header-only", "a,b\n", /no data rows/],
  ["ragged", "a,b\n1,2\n3,4,5\n6,7\n", /line 3: Has 3 values for 2 columns/],
  ["badly quoted", 'a,b\n1,2\n3,"4\n', /line 3: Quoted field unterminated/],
  ["ambiguous", 'a,b\nx,"1,234"\ny,"2,500"\n', /decimal comma or a thousands comma/],
])("a file that is %s is reported", async (_, content, message) => {
  expect((await check(content))[0]).toMatch(message);
});

const european = orders.replaceAll(",", ";").replaceAll(".", ",");

test.each([
  ["semicolons and decimal commas", european.replace("2150,00", "2.150,00")],
  ["a BOM and CRLF", `\uFEFF${orders.replaceAll("\n", "\r\n")}`],
  ["tabs in UTF-16", Buffer.from(`\uFEFF${orders.replaceAll(",", "\t")}`, "utf16le")],
  ["a title row", `Orders, March\n\n${european}`],
  ["a padded title row", `Orders;;;;\n;;;;\n${european}`],
  ["a sep= line and a blank column", `sep=;\n${european.replaceAll("\n", ";\n")}`],
])("a spreadsheet's file with %s reads like a plain one", async (_, content) => {
  const withoutLines = (results) => results.map((text) => text.replace(/line \d+/g, ""));
  expect(withoutLines(await check(content))).toEqual(withoutLines(await check(orders)));
});
