type Child = Node | string | false | undefined;

/** The only way in which the page makes elements: a string always becomes a text node. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = "",
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  if (className) element.className = className;
  for (const child of children) if (child) element.append(child);
  return element;
}

export function svg(
  tag: string,
  attributes: Readonly<Record<string, string | number>>,
  ...children: Child[]
): SVGElement {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

export function button(label: string, onClick: () => void): HTMLButtonElement {
  return Object.assign(h("button", "", label), { onclick: onClick });
}

/** Its content is made when it is first opened. */
export function folded(title: string, content: () => readonly Node[]): HTMLElement {
  const element = h("details", "", h("summary", "", title));
  element.addEventListener("toggle", () => content().forEach((node) => element.append(node)), { once: true });
  return element;
}
