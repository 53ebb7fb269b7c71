/** Reads a file as Markdown. The libraries for HTML and PDF are loaded when the first such file is met. */
import { readFile } from "node:fs/promises";
import { extname } from "node:path";
import { decodeText, record } from "../util/index.ts";

export interface FileText {
  readonly text: string;
  readonly title?: string;
}

type Reader = (bytes: Uint8Array) => FileText | Promise<FileText>;

const READERS: Readonly<Record<string, Reader>> = {
  ".txt": readText,
  ".text": readText,
  ".rst": readText,
  ".md": readMarkdown,
  ".mdx": readMarkdown,
  ".markdown": readMarkdown,
  ".htm": readHtml,
  ".html": readHtml,
  ".pdf": readPdf,
};

export function canRead(path: string): boolean {
  return Object.hasOwn(READERS, extname(path).toLowerCase());
}

/** The file must be one that it `canRead`. What it throws says why, in words for a person. */
export async function readDocumentFile(path: string): Promise<FileText> {
  return READERS[extname(path).toLowerCase()]!(new Uint8Array(await readFile(path)));
}

function readText(bytes: Uint8Array): FileText {
  const text = decodeText(bytes);
  if (text.includes("\0")) throw new Error("It is not text.");
  return { text };
}

async function readMarkdown(bytes: Uint8Array): Promise<FileText> {
  const { text } = readText(bytes);
  const [whole = "", frontMatter = ""] = /^---\r?\n([\w-]+:[^]*?)\r?\n---\r?\n/.exec(text) ?? [];
  const { title } = record((await import("yaml")).parseDocument(frontMatter).toJS());
  // A reader of the page does not see its comments, so neither may a model.
  const body = text.slice(whole.length).replace(/<!--[^]*?(-->|$)/g, "");
  return { text: body, title: typeof title === "string" ? title : /^\s*# +([^\r\n]+)/.exec(body)?.[1]?.trim() };
}

async function readHtml(bytes: Uint8Array): Promise<FileText> {
  const { default: Turndown } = await import("turndown");
  let title: string | undefined;
  const converter = new Turndown({ headingStyle: "atx", codeBlockStyle: "fenced" })
    .remove(["script", "style", "noscript", "template", "nav"])
    .addRule("title", {
      filter: (node) => node.nodeName === "TITLE" && !node.closest("svg"),
      replacement: (content) => ((title ??= content.trim() || undefined), ""),
    })
    .addRule("icon", { filter: (node) => node.nodeName.toLowerCase() === "svg", replacement: () => "" })
    .addRule("link", { filter: "a", replacement: (content) => content })
    .addRule("image", { filter: "img", replacement: (_content, image) => image.getAttribute("alt") ?? "" })
    .addRule("cell", { filter: ["td", "th"], replacement: (content) => `${content.trim()} | ` });
  // The text is for a model and an index, and is never rendered.
  converter.escape = (text): string => text;
  return { text: converter.turndown(readText(bytes).text), title };
}

async function readPdf(bytes: Uint8Array): Promise<FileText> {
  const { extractText, getDocumentProxy } = await import("unpdf");
  const pdf = await getDocumentProxy(bytes, { verbosity: 0 });
  try {
    const { text: pages } = await extractText(pdf);
    if (pages.every((page) => page.trim() === ""))
      throw new Error("It has no text. If it is a scan, run OCR on it first.");
    return { text: pages.map((page, index) => (page.trim() ? `# Page ${index + 1}\n\n${page}` : "")).join("\n\n") };
  } finally {
    await pdf.loadingTask.destroy();
  }
}
