/** The tabs under the IR, and the pane that is open. */

import { fill, h } from "../dom";
import { Drawing } from "../drawing";
import type { Block, Context, Controls } from "../front";
import { NOWHERE, type State } from "./state";
import type { At, Outline, Tab } from "./types";

const MOST_LISTED_PLACES = 200;

/** What the drawing on screen is of. */
interface Subject {
  title: string;
  at: At;
  version: number;
}

export class Panes {
  readonly tabs = h("div", { className: "wb-tabs", role: "tablist" });
  readonly element = h("div", { className: "wb-pane", role: "tabpanel", hidden: true });
  private outline?: Outline;
  private subject?: Subject;
  private drawing?: Drawing;

  constructor(
    private context: Context,
    private state: () => State,
    private setControls: (title: string, controls: Controls) => void,
  ) {}

  offer(outline: Outline): void {
    const before = this.outline;
    this.outline = outline;
    if (outline.edition !== before?.edition) this.dispose();
    if (JSON.stringify(outline.panes) === JSON.stringify(before?.panes)) return;
    const tab = (title: string) => {
      const onclick = () => this.context.go({ pane: title === this.state().pane ? "" : title });
      return h("button", { role: "tab", onclick }, title);
    };
    // A pane that no longer applies keeps its tab while it is open, so that it can be closed.
    const titles = new Set([...outline.panes.map(({ title }) => title), this.state().pane]);
    fill(this.tabs, ...[...titles].map((title) => title && tab(title)));
  }

  /** Draws the open pane, unless what is on screen is of the same thing. */
  show(): void {
    const { pane: title, at: selected } = this.state();
    for (const tab of this.tabs.children) tab.ariaSelected = String(tab.textContent === title);
    this.element.hidden = title === null;
    if (title !== this.subject?.title) this.dispose();
    if (title === null || !this.outline) return;
    const at = this.tabOf(title)?.followsSelection === false ? NOWHERE : selected;
    const [before, { version }] = [this.subject, this.outline];
    this.subject = { title, at, version };
    if (!this.drawing) fill(this.element, (this.drawing = this.drawingOf(title)).element);
    const isSameRun = at.stage === before?.at.stage && version === before.version;
    // Work that the user stopped does not start again for a mere click in the IR.
    if (!isSameRun || !(isSame(at, before.at) || this.drawing.isStopped)) this.drawing.refresh();
  }

  /** The pane that a click there should open. */
  async claimant(at: At): Promise<string | null> {
    const { host } = this.context;
    const open = this.tabOf(this.state().pane);
    // Every pane has a use for a value, so a click on one never takes the open pane away.
    if (open && (at.value || open.keepsClicks)) return null;
    if (host.live) return host.ask<string | null>("claim", { at }).catch(() => null);
    return (
      this.outline?.panes.findLast(({ title }) => this.savedNear(title, at)?.line != null)?.title ??
      null
    );
  }

  dispose(): void {
    this.drawing?.clear();
    this.drawing = this.subject = undefined;
  }

  private tabOf(title: string | null): Tab | undefined {
    return this.outline?.panes.find((tab) => tab.title === title);
  }

  private drawingOf(title: string): Drawing {
    const { host } = this.context;
    return new Drawing(this.context, {
      controls: () => this.state().controls[title] ?? {},
      setControls: (controls) => this.setControls(title, controls),
      ask: async (controls) => {
        const wanted = this.subject?.at ?? NOWHERE;
        const at = host.live ? wanted : this.savedNear(title, wanted);
        return at ? host.ask("pane", { title, at, controls }) : this.listOfSaved(title);
      },
    });
  }

  private savedIn(title: string): At[] {
    return (this.outline?.saved ?? []).filter((place) => place.title === title).map(({ at }) => at);
  }

  private listOfSaved(title: string): Block {
    const go = this.savedIn(title).slice(0, MOST_LISTED_PLACES);
    const rows = go.map((at) => [String(at.stage), String(at.line ?? ""), at.value ?? ""]);
    const blocks = [
      { front: "text", tone: "muted", text: "This page holds a drawing for each of these:" },
      { front: "table", header: ["Stage", "Line", "Value"], rows, go },
    ];
    return { front: "group", kind: "column", blocks } as Block;
  }

  /** A value may have been saved from any line that sees it; anything else, from its own line. */
  private savedNear(title: string, wanted: At): At | undefined {
    const { stage, line, column, value } = wanted;
    const saved = this.savedIn(title)
      .filter((at) => at.stage === stage && at.value === value)
      .sort((a, b) => (a.line ?? 0) - (b.line ?? 0) || (a.column ?? 0) - (b.column ?? 0));
    const exact = saved.find((at) => isSame(at, wanted));
    if (exact) return exact;
    if (value) return saved.findLast((at) => (at.line ?? 0) <= (line ?? Infinity));
    const onLine = saved.filter((at) => at.line === line);
    return onLine.findLast((at) => (at.column ?? 0) <= (column ?? 0)) ?? onLine[0];
  }
}

export function isSame(one: At, other: At): boolean {
  const parts = Object.keys({ ...one, ...other }) as (keyof At)[];
  return parts.every((part) => one[part] === other[part]);
}

/** The panes' controls, less those that were about the selection before a step or a click. */
export function controlsAfterMove(
  controls: State["controls"],
  tabs: Tab[],
  isStep: boolean,
): State["controls"] {
  const kept = ({ title, fleeting, untilClick }: Tab) => {
    const dropped = isStep ? fleeting : [...fleeting, ...untilClick];
    const pairs = Object.entries(controls[title]).filter(([name]) => !dropped.includes(name));
    return [title, Object.fromEntries(pairs)];
  };
  const known = tabs.filter(({ title }) => title in controls);
  return { ...controls, ...Object.fromEntries(known.map(kept)) };
}
