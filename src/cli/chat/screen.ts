/** What a chat shows: the conversation, then the editor, then a line of status. It knows nothing of agents. */
import {
  type AutocompleteProvider,
  type Component,
  Container,
  Editor,
  isKeyRelease,
  Markdown,
  matchesKey,
  ProcessTerminal,
  setCapabilities,
  Spacer,
  Text,
  truncateToWidth,
  TUI,
  visibleWidth,
} from "@earendil-works/pi-tui";
import { printable } from "../io.ts";
import { EDITOR_THEME, MARKDOWN_THEME, style } from "./theme.ts";

/** The editor turns a tab into spaces, so this stands for one while it is there. */
const TAB = "␉";
const PASTE_START = "\x1b[200~";

export interface Keys {
  readonly onSubmit: (text: string) => void;
  /** Ctrl-C with nothing typed. */
  readonly onInterrupt: () => void;
  readonly onEscape: () => void;
  /** Ctrl-D with nothing typed. */
  readonly onEnd: () => void;
}

/** A part of the conversation whose text can still change. */
export type Block = (text: string) => void;

/** The library gives up on a line that is wider than the terminal. */
class FittedTui extends TUI {
  override render(width: number): string[] {
    return super.render(width).map((line) => (visibleWidth(line) > width ? truncateToWidth(line, width, "") : line));
  }
}

export class Screen {
  readonly #tui = new FittedTui(new ProcessTerminal());
  readonly #conversation = new Container();
  readonly #hint = new Text("", 0, 0);
  readonly #editor = new Editor(this.#tui, EDITOR_THEME);
  readonly #status = new Text("", 0, 0);

  start(keys: Keys, completions: AutocompleteProvider): void {
    // A link that a model wrote is shown with its address, and not as words that hide one.
    setCapabilities({ images: null, trueColor: false, hyperlinks: false });
    for (const part of [this.#conversation, new Spacer(1), this.#hint, this.#editor, this.#status])
      this.#tui.addChild(part);
    this.#editor.setAutocompleteProvider(completions);
    this.#editor.onSubmit = (text) => keys.onSubmit(text.replaceAll(TAB, "\t"));
    this.#tui.setFocus(this.#editor);
    this.#tui.addInputListener((data) => ({
      consume: !isKeyRelease(data) && this.#takeKey(data, keys),
      data: data.startsWith(PASTE_START) ? data.replaceAll("\t", TAB) : data,
    }));
    this.#tui.start();
  }

  /** Leaves the conversation in the terminal, without the editor. */
  async stop(): Promise<void> {
    for (const part of [this.#hint, this.#editor, this.#status]) this.#tui.removeChild(part);
    this.#tui.requestRender();
    // The last frame is drawn meanwhile.
    await this.#tui.terminal.drainInput();
    this.#tui.stop();
  }

  /** `text` must have come through `style`. */
  print(text: string): Block {
    const block = this.#add(new Text(text, 0, 0));
    return (changed) => this.#change(block, changed);
  }

  markdown(text: string): Block {
    const block = this.#add(new Markdown(printable(text), 0, 0, MARKDOWN_THEME));
    return (changed) => this.#change(block, printable(changed));
  }

  gap(): void {
    this.#add(new Spacer(1));
  }

  clear(): void {
    this.#conversation.clear();
    this.#tui.requestRender();
  }

  /** What stands above the editor. `text` must have come through `style`. */
  setHint(text: string): void {
    this.#change(this.#hint, text);
  }

  setStatus(text: string): void {
    this.#change(this.#status, style("dim", text));
  }

  remember(text: string): void {
    this.#editor.addToHistory(printable(text).replaceAll("\t", TAB));
  }

  /** Gives back a message that could not be sent. */
  retype(text: string): void {
    if (this.#editor.getText() === "") this.#editor.setText(text.replaceAll("\t", TAB));
    this.#tui.requestRender();
  }

  #takeKey(data: string, keys: Keys): boolean {
    const isEmpty = this.#editor.getText() === "";
    if (matchesKey(data, "ctrl+c") && isEmpty) keys.onInterrupt();
    else if (matchesKey(data, "ctrl+c")) this.#editor.setText("");
    else if (matchesKey(data, "ctrl+d") && isEmpty) keys.onEnd();
    else if (matchesKey(data, "escape") && !this.#editor.isShowingAutocomplete()) keys.onEscape();
    else return false;
    this.#tui.requestRender();
    return true;
  }

  #add<Part extends Component>(part: Part): Part {
    this.#conversation.addChild(part);
    this.#tui.requestRender();
    return part;
  }

  #change(block: Text | Markdown, text: string): void {
    block.setText(text);
    this.#tui.requestRender();
  }
}
