/** One stage: its toolbar and its IR, whole or as changes. */

import { button, fill, h } from "../dom";
import type { Emphasis } from "../ir/decorations";
import { Listing } from "../ir/listing";
import { type Handlers, Viewer } from "../ir/viewer";
import type { Revision } from "./stages";
import type { Unfold } from "./types";

interface StageHandlers extends Handlers {
  step(by: number): void;
  unfold(unfold: Unfold): void;
}

export interface Caption {
  title: string;
  detail: string;
  canStep: [back: boolean, on: boolean];
  unfolds: Unfold[];
  unfoldedPane?: number;
}

const FUNCTION_START = /^\s*\w+\.func\b/;

export class StageView {
  readonly toolbar: HTMLElement;
  readonly viewer: Viewer;
  revision?: Revision;
  private withChanges = true;
  private plain?: boolean;
  private keptTop?: number;
  private emphasis: Emphasis = { lit: new Map(), line: null, value: null };
  private readonly title = h("span", "wb-title");
  private readonly detail = h("span", "wb-caption");
  private readonly unfolds = h("span", "wb-segments");
  private readonly arrows: HTMLButtonElement[];
  private readonly modes = [
    button("Changes", "Show what this pass changed", () => this.setMode(true)),
    button("IR", "Show only the IR after this pass", () => this.setMode(false)),
  ];
  private readonly jumps = [
    button("↑", "The change before (p)", () => this.viewer.scrollToChange(-1)),
    button("↓", "The next change (n)", () => this.viewer.scrollToChange(1)),
  ];

  constructor(private handlers: StageHandlers) {
    this.viewer = new Viewer(handlers);
    this.arrows = [
      button("‹", "The stage before (←)", () => handlers.step(-1)),
      button("›", "The next stage (→)", () => handlers.step(1)),
    ];
    const wrap = button("Wrap", "Wrap long lines", () => {
      wrap.ariaPressed = String(wrap.ariaPressed !== "true");
      this.viewer.wrap(wrap.ariaPressed === "true");
    });
    const [arrows, jumps, modes] = [this.arrows, this.jumps, this.modes].map((group) =>
      h("span", "wb-segments wb-steps", ...group),
    );
    this.toolbar = h(
      "div",
      "wb-bar",
      arrows,
      this.title,
      this.detail,
      this.unfolds,
      jumps,
      modes,
      wrap,
    );
    this.setMode(true);
  }

  caption({ title, detail, canStep, unfolds, unfoldedPane }: Caption): void {
    this.title.textContent = title;
    this.detail.textContent = this.detail.title = detail;
    this.arrows.forEach((arrow, at) => (arrow.ariaDisabled = String(!canStep[at])));
    const buttons = unfolds.map((unfold) => {
      const toggle = button(`Unfold ${unfold.label}`, "Step through the inside of this pass", () =>
        this.handlers.unfold(unfold),
      );
      return Object.assign(toggle, { ariaPressed: String(unfold.pane === unfoldedPane) });
    });
    fill(this.unfolds, ...buttons);
  }

  isShowing(revision: Revision | undefined, plain: boolean): boolean {
    return revision === this.revision && plain === this.plain;
  }

  /** The next text is this one after an edit, so it opens at the same line. */
  keepScroll(): void {
    this.keptTop = this.revision ? this.viewer.topLine() : this.keptTop;
  }

  /** Opens on the selected or lit lines, else on the first change, else where it was. */
  show(revision: Revision | undefined, emphasis: Emphasis, plain: boolean): void {
    const top = this.viewer.topLine();
    [this.revision, this.plain] = [revision, plain];
    const hasChanges = !plain && Boolean(revision?.hunks.length);
    for (const mode of this.modes) mode.disabled = !hasChanges;
    for (const jump of this.jumps) jump.disabled = !hasChanges || !this.withChanges;
    const wanted = [...(emphasis.line ? [emphasis.line] : []), ...emphasis.lit.keys()];
    const listing = (
      revision?.listing(hasChanges && this.withChanges) ?? new Listing([""])
    ).showing(wanted);
    const row = wanted.length
      ? listing.rowOf(wanted[0]) - 2
      : (listing.changeStarts()[0] ?? top + 1);
    const kept = this.keptTop === undefined ? -1 : listing.rowOf(this.keptTop);
    if (revision) this.keptTop = undefined;
    this.viewer.show(listing, kept < 0 ? row : kept + 2, (this.emphasis = this.scoped(emphasis)));
  }

  emphasize(emphasis: Emphasis, reveal: number[]): void {
    this.viewer.emphasize((this.emphasis = this.scoped(emphasis)));
    if (reveal.length) this.viewer.reveal(reveal);
  }

  private setMode(withChanges: boolean): void {
    this.withChanges = withChanges;
    this.modes.forEach((mode, at) => (mode.ariaPressed = String(withChanges === (at === 0))));
    if (this.revision) this.show(this.revision, this.emphasis, false);
  }

  private scoped(emphasis: Emphasis): Emphasis {
    const lines = this.revision?.lines ?? [];
    if (!emphasis.value || !emphasis.line) return emphasis;
    let [first, last] = [emphasis.line, emphasis.line];
    while (first > 1 && !FUNCTION_START.test(lines[first - 1])) first--;
    while (last < lines.length && !FUNCTION_START.test(lines[last])) last++;
    return { ...emphasis, scope: [first, last] };
  }
}
