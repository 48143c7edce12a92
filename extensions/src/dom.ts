/** Small helpers over the DOM. Strings only ever become text nodes. */

type Child = Node | string | null | undefined | false;
type Properties<Tag extends keyof HTMLElementTagNameMap> = Partial<
  Omit<HTMLElementTagNameMap[Tag], "style">
>;

export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Properties<Tag> | string = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  fill(element, ...children);
  return element;
}

export function fill(element: Element, ...children: Child[]): void {
  element.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
}

export function button(label: string, title: string, onclick: () => void): HTMLButtonElement {
  return h("button", { type: "button", className: "wb-button", title, onclick }, label);
}

/** A line of source in it is not wrapped, so that the caret under it points right. */
export function message(text: string, tone: string): HTMLElement {
  const parts = text
    .split(/^( {4}.*\n *\^)$/m)
    .map((part, at) => (at % 2 ? h("span", "wb-excerpt", part) : part));
  return h("div", `wb-text wb-mono wb-${tone}`, ...parts);
}

export function download(filename: string, content: Blob): void {
  const href = URL.createObjectURL(content);
  h("a", { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function fileNameOf(title: string, suffix: string): string {
  return `${title.replace(/\W+/g, "-").replace(/^-|-$/g, "") || "picture"}.${suffix}`;
}

export function clamp(value: number, least: number, most: number): number {
  return Math.max(least, Math.min(most, value));
}

/** Calls `commit` when an edit of `input` ends, by Enter or by leaving it. */
export function onCommit(input: HTMLInputElement, commit: () => void): void {
  let isEdited = false;
  const finish = () => {
    if (isEdited) commit();
    isEdited = false;
  };
  input.addEventListener("input", () => (isEdited = true));
  input.addEventListener("change", finish);
  // In a notebook, Enter fires no change event.
  input.addEventListener("keydown", ({ key }) => key === "Enter" && finish());
}

/** Calls `move` with each step of a drag, and `click` for a press that did not move. */
export function onDrag(
  element: HTMLElement,
  move: (dx: number, dy: number) => void,
  click?: (event: PointerEvent) => void,
): void {
  let last: PointerEvent | null = null;
  let dragged = false;
  element.addEventListener("pointerdown", (event) => {
    if (event.button === 0) [last, dragged] = [event, false];
  });
  element.addEventListener("pointermove", (event) => {
    if (!event.buttons) last = null;
    if (!last) return;
    const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
    if (!dragged && Math.hypot(dx, dy) < 4) return;
    element.setPointerCapture(event.pointerId);
    [last, dragged] = [event, true];
    move(dx, dy);
  });
  element.addEventListener("pointerup", (event) => {
    if (last && !dragged) click?.(event);
    last = null;
  });
}

/** Ctrl with the wheel zooms, as does a pinch. The wheel alone still scrolls the page. */
export function onZoom(element: HTMLElement, zoom: (factor: number, at: WheelEvent) => void): void {
  const listener = (event: WheelEvent) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(Math.exp(-clamp(event.deltaY, -50, 50) / 120), event);
  };
  element.addEventListener("wheel", listener, { passive: false });
}
