/** The tabs under the IR, and the pane that is open. */

import { fill, h } from "../dom";
import { Drawing } from "../drawing";
import type { Context } from "../front";
import type { At, Outline } from "./types";

export class Panes {
  readonly tabs = h("div", { className: "wb-tabs", role: "tablist" });
  readonly element = h("div", { className: "wb-pane", role: "tabpanel" });
  private outline?: Outline;
  private at: At = { stage: 0, line: null, value: null };
  private open: string | null = null;
  private drawings = new Map<string, Drawing>();

  constructor(private context: Context) {}

  offer(outline: Outline): void {
    const before = this.outline;
    this.outline = outline;
    if (outline.edition !== before?.edition) this.dispose();
    if (JSON.stringify(outline.panes) === JSON.stringify(before?.panes)) return;
    const tab = (title: string) => {
      const onclick = () => this.context.go({ pane: title === this.open ? "" : title });
      return h(
        "button",
        { role: "tab", ariaSelected: String(title === this.open), onclick },
        title,
      );
    };
    fill(this.tabs, ...outline.panes.map(({ title }) => tab(title)));
  }

  /** Draws the pane if it or the selection is another than before, or if told to. */
  show(title: string | null, at: At, again = false): void {
    const moved = JSON.stringify(at) !== JSON.stringify(this.at);
    const isNew = title !== this.open || (title !== null && !this.drawings.has(title));
    if (title !== this.open) this.drawings.get(this.open ?? "")?.clear();
    [this.open, this.at] = [title, at];
    for (const { title, fleeting } of moved ? (this.outline?.panes ?? []) : []) {
      const drawing = this.drawings.get(title);
      const kept = Object.entries(drawing?.controls ?? {}).filter(
        ([name]) => !fleeting.includes(name),
      );
      if (drawing) drawing.controls = this.context.host.live ? Object.fromEntries(kept) : {};
    }
    for (const tab of this.tabs.children) tab.ariaSelected = String(tab.textContent === title);
    this.element.hidden = title === null;
    if (title === null || !(moved || isNew || again)) return;
    const drawing = this.drawings.get(title) ?? this.drawingOf(title);
    this.drawings.set(title, drawing);
    if (isNew) fill(this.element, drawing.element);
    drawing.refresh();
  }

  /** The pane that a click there should open. */
  async claimant(at: At): Promise<string | null> {
    const { host } = this.context;
    const open = this.outline?.panes.find(({ title }) => title === this.open);
    // Every pane has a use for a value, so a click on one never takes the open pane away.
    if (open && (at.value || open.keepsClicks)) return null;
    if (host.live) return host.ask<string | null>("claim", { at }).catch(() => null);
    return (
      this.outline?.panes.findLast(({ title }) => this.savedNear(title, at)?.line != null)?.title ??
      null
    );
  }

  dispose(): void {
    for (const drawing of this.drawings.values()) drawing.clear();
    this.drawings.clear();
  }

  private drawingOf(title: string): Drawing {
    const { host } = this.context;
    return new Drawing(this.context, async (controls) => {
      const at = host.live ? this.at : this.savedNear(title, this.at);
      if (at) return host.ask("pane", { title, at, controls });
      const saved = (this.outline?.saved ?? [])
        .filter((place) => place.title === title)
        .slice(0, 200);
      const rows = saved.map(({ at }) => [String(at.stage), String(at.line ?? ""), at.value ?? ""]);
      const table = {
        front: "table",
        header: ["Stage", "Line", "Value"],
        rows,
        go: saved.map(({ at }) => at),
      };
      const text = {
        front: "text",
        tone: "muted",
        text: "This page holds a drawing for each of these:",
      };
      return { front: "group", kind: "column", blocks: [text, table] };
    });
  }

  /** A value may have been saved from any line that sees it; anything else, from its own line. */
  private savedNear(title: string, { stage, line, column, value }: At): At | undefined {
    const saved = (this.outline?.saved ?? [])
      .filter(
        (place) => place.title === title && place.at.stage === stage && place.at.value === value,
      )
      .map((place) => place.at)
      .sort((a, b) => (a.line ?? 0) - (b.line ?? 0) || (a.column ?? 0) - (b.column ?? 0));
    if (value) return saved.findLast((at) => (at.line ?? 0) <= (line ?? Infinity));
    const onLine = saved.filter((at) => at.line === line);
    return onLine.findLast((at) => (at.column ?? 0) <= (column ?? 0)) ?? onLine[0];
  }
}
