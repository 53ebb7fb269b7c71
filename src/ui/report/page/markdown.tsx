/** Markdown as elements. Raw HTML stays text, and no image is loaded from elsewhere. */
import { lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { type ComponentChild, h, type VNode } from "preact";
import { useMemo } from "preact/hooks";

/** The parser's time can grow faster than the text, so a longer one is shown as it is. */
const MAX_CHARS = 20_000;

export function Markdown({ text }: { readonly text: string }): VNode {
  return <div class="markdown">{useMemo(() => elementsOf(text), [text])}</div>;
}

function elementsOf(text: string): ComponentChild {
  try {
    return text.length > MAX_CHARS ? <pre>{text}</pre> : draw(lexer(text, { gfm: true, breaks: true }));
  } catch {
    // It is nested too deeply for the parser.
    return <pre>{text}</pre>;
  }
}

function draw(tokens: readonly Token[] = []): ComponentChild[] {
  // No extension is loaded, so each token is one of the parser's own.
  return tokens.map((token) => drawToken(token as MarkedToken));
}

function drawToken(token: MarkedToken): ComponentChild {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "paragraph":
      return <p>{draw(token.tokens)}</p>;
    case "heading":
      // A reply's headings are not the page's.
      return (
        <p>
          <strong>{draw(token.tokens)}</strong>
        </p>
      );
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, draw(token.tokens));
    case "br":
    case "hr":
      return h(token.type, null);
    case "code":
      return <pre>{token.text}</pre>;
    case "codespan":
      return <code>{token.text}</code>;
    case "list": {
      const items = token.items.map((item) => <li>{draw(item.tokens)}</li>);
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case "table":
      return drawTable(token);
    case "link":
      if (!/^(https?:\/\/|mailto:)/i.test(token.href)) return token.raw;
      return (
        <a href={token.href} title={token.href} target="_blank" rel="noreferrer">
          {draw(token.tokens)}
        </a>
      );
    case "text":
      return token.tokens ? draw(token.tokens) : token.text;
    case "html":
      // It is the only way to break a line in a table's cell.
      return /^<br\s*\/?>\s*$/i.test(token.text) ? <br /> : token.raw;
    case "escape":
      return token.text;
    default:
      return token.raw;
  }
}

function drawTable({ header, rows }: Tokens.Table): VNode {
  return (
    <table>
      <thead>
        <tr>
          {header.map((cell) => (
            <th>{draw(cell.tokens)}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr>
            {row.map((cell) => (
              <td>{draw(cell.tokens)}</td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
