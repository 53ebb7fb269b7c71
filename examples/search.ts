/** The passages that share the most words with the query, best first. Rare words count for more. */
export function search<Passage extends { readonly text: string }>(
  index: readonly Passage[],
  query: string,
  limit = 3,
): Passage[] {
  const bags = index.map((passage) => new Set(words(passage.text)));
  const weights = words(query).map((word) => {
    return { word, weight: Math.log(1 + index.length / (bags.filter((bag) => bag.has(word)).length || 1)) };
  });
  return index
    .map((passage, i) => ({
      passage,
      score: weights.reduce((sum, { word, weight }) => sum + (bags[i]?.has(word) ? weight : 0), 0),
    }))
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score)
    .slice(0, limit)
    .map(({ passage }) => passage);
}

const COMMON = new Set("a an and are at do does for how in is it many of on the to was were what when".split(" "));

function words(text: string): string[] {
  const all = text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  return all.filter((word) => !COMMON.has(word)).map((word) => word.replace(/s$/, ""));
}
