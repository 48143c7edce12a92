/** Read-only IR in CodeMirror, which draws only what is in sight and so stays quick on long text. */

import { search, searchKeymap } from "@codemirror/search";
import { Compartment, EditorState, type Extension } from "@codemirror/state";
import { EditorView, gutter, GutterMarker, hoverTooltip, keymap } from "@codemirror/view";
import { clamp, h } from "../dom";
import { decorate, type Emphasis } from "./decorations";
import { Listing, type Row } from "./listing";
import { type Token, tokensOf } from "./tokens";

export interface Place {
  line: number;
  column: number;
  token: Token | null;
}

export interface Handlers {
  pick?(place: Place): void;
  explain?(place: Place): Promise<string | null>;
}

class RowNumber extends GutterMarker {
  constructor(private row: Row) {
    super();
    this.elementClass = `wb-${row.kind}`;
  }

  eq({ row }: RowNumber): boolean {
    return row.kind === this.row.kind && row.line === this.row.line;
  }

  toDOM(): Node {
    const { kind, line } = this.row;
    return new Text({ same: `${line}  `, added: `${line} +`, removed: "−", folded: "" }[kind]);
  }
}

export class Viewer {
  readonly element = h("div", "wb-ir");
  private listing = new Listing([""]);
  private emphasis: Emphasis = { lit: new Map(), line: null, value: null };
  private wraps = false;
  private readonly look = new Compartment();
  private readonly view: EditorView;
  private isLaidOut = false;
  /** In a closed fold, a tab or a cell out of sight, nothing can be scrolled to until it shows. */
  private scrollOnceLaidOut?: () => void;
  private readonly resizes = new ResizeObserver(([{ contentRect }]) => {
    this.isLaidOut = contentRect.height > 0;
    if (this.isLaidOut) requestAnimationFrame(() => this.scrollOnceLaidOut?.());
  });

  constructor(private handlers: Handlers = {}) {
    this.view = new EditorView({ parent: this.element, root: document, state: this.state() });
    this.resizes.observe(this.element);
  }

  /** Shows a listing with that row, from 0, near the top. */
  show(listing: Listing, row = 0, emphasis = this.emphasis): void {
    [this.listing, this.emphasis] = [listing, emphasis];
    this.view.setState(this.state());
    this.scrollTo(row, true);
  }

  emphasize(emphasis: Emphasis): void {
    this.emphasis = emphasis;
    this.view.dispatch({ effects: this.look.reconfigure(this.currentLook()) });
  }

  wrap(wraps: boolean): void {
    this.wraps = wraps;
    this.emphasize(this.emphasis);
  }

  /** Unfolds those lines, and scrolls to the first unless it is in sight. */
  reveal(lines: number[]): void {
    const listing = this.listing.showing(lines);
    if (listing !== this.listing) this.show(listing, listing.rowOf(lines[0]));
    else if (listing.rowOf(lines[0]) >= 0) this.scrollTo(listing.rowOf(lines[0]), false);
  }

  /** The line at the top of the view. */
  topLine(): number {
    return this.listing.rows[this.topRow()].line;
  }

  scrollToChange(direction: 1 | -1): void {
    const [starts, here] = [this.listing.changeStarts(), this.topRow() + 2];
    const row =
      direction > 0 ? starts.find((at) => at > here + 1) : starts.findLast((at) => at < here - 1);
    if (row !== undefined) this.scrollTo(row, true);
  }

  dispose(): void {
    this.resizes.disconnect();
    this.view.destroy();
  }

  private topRow(): number {
    const { view } = this;
    return view.state.doc.lineAt(view.lineBlockAtHeight(view.scrollDOM.scrollTop).from).number - 1;
  }

  /** CodeMirror's own scrollIntoView would scroll the notebook too. */
  private scrollTo(row: number, always: boolean): void {
    const { view } = this;
    this.scrollOnceLaidOut = this.isLaidOut ? undefined : () => this.scrollTo(row, always);
    const { from } = view.state.doc.line(clamp(row + 1, 1, view.state.doc.lines));
    view.requestMeasure({
      key: this,
      read: () => {
        const { top, bottom } = view.lineBlockAt(Math.min(from, view.state.doc.length));
        const { scrollTop, clientHeight } = view.scrollDOM;
        const inSight = top >= scrollTop && bottom <= scrollTop + clientHeight - 8;
        return inSight && !always
          ? null
          : Math.max(0, top - (always ? 2 : 4) * view.defaultLineHeight);
      },
      write: (top) => void (top !== null && (view.scrollDOM.scrollTop = top)),
    });
  }

  private placeAt(position: number): Place | null {
    const { number, from, text } = this.view.state.doc.lineAt(position);
    const { kind, line } = this.listing.rows[number - 1];
    if (kind === "removed" || kind === "folded") return null;
    const column = position - from;
    for (const token of tokensOf(text)) {
      if (token.to >= column) return { line, column, token: token.from <= column ? token : null };
    }
    return { line, column, token: null };
  }

  private pick(position: number): void {
    const number = this.view.state.doc.lineAt(position).number;
    const row = this.listing.rows[number - 1];
    if (row.kind === "folded")
      return this.show(this.listing.showing([row.line]), this.topRow() + 2);
    const place = this.placeAt(position);
    if (place) this.handlers.pick?.(place);
  }

  private currentLook(): Extension {
    const { listing, emphasis } = this;
    return [
      EditorView.decorations.of((view) => decorate(view, listing, emphasis)),
      this.wraps ? EditorView.lineWrapping : [],
    ];
  }

  private state(): EditorState {
    const { listing } = this;
    const explain = hoverTooltip(async (_, position) => {
      const place = this.placeAt(position);
      const text = place?.token && (await this.handlers.explain?.(place));
      if (!text || !place?.token) return null;
      const start = position - place.column;
      const dom = h("div", "wb-explanation", text);
      return {
        pos: start + place.token.from,
        end: start + place.token.to,
        create: () => ({ dom }),
      };
    });
    const numbers = gutter({
      lineMarker: (view, { from }) =>
        new RowNumber(listing.rows[view.state.doc.lineAt(from).number - 1]),
      initialSpacer: () =>
        new RowNumber({ kind: "added", line: Math.max(10, listing.after.length) }),
    });
    const clicks = EditorView.domEventHandlers({
      click: (event, view) => {
        const isSelecting = !(getSelection()?.isCollapsed ?? true);
        if (!isSelecting) this.pick(view.posAtCoords(event, false));
      },
    });
    return EditorState.create({
      doc: listing.doc,
      extensions: [
        [EditorState.readOnly.of(true), EditorView.editable.of(false)],
        EditorView.contentAttributes.of({ tabindex: "0", "aria-label": "IR" }),
        [search({ top: true }), keymap.of(searchKeymap)],
        [this.look.of(this.currentLook()), numbers, clicks, explain],
      ],
    });
  }
}
