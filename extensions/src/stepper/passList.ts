/** The list of passes: what each did, what it said, its verdict, and its sub-stages. */

import { fill, h } from "../dom";
import type { Stages } from "./stages";
import { hasStage, type PassRow, type Position } from "./types";

export const VERDICTS = {
  same: { sign: "✓ same", tone: "good" },
  differs: { sign: "≠ differs", tone: "bad" },
  faulted: { sign: "✗ faulted", tone: "bad" },
  "not run": { sign: "? not run", tone: "warn" },
  unknown: { sign: "? unknown", tone: "warn" },
} as const;

export function stateOf(pass: PassRow, row: number, stages: Stages): PassRow["state"] {
  return pass.state === "changed" && stages.isUnchanged(row) ? "unchanged" : pass.state;
}

export function summaryOf(pass: PassRow, row: number, stages: Stages): string {
  const state = stateOf(pass, row, stages);
  if (state === "failed") return "✗ failed";
  if (state === "running") return "running…";
  const revision = state === "changed" || state === "input" ? stages.at({ row, sub: null }) : null;
  if (!revision) return revision === null ? state : "";
  if (state === "input") return `${revision.lines.length} lines`;
  return revision.hunks.length ? `+${revision.added} −${revision.removed}` : "only renumbered";
}

export class PassList {
  readonly element = h("div", {
    className: "wb-passes",
    role: "listbox",
    ariaLabel: "Passes",
    tabIndex: 0,
  });
  /** All that can be stepped to, in order. */
  positions: Position[] = [];
  private items: HTMLElement[] = [];
  private chosen?: HTMLElement;

  constructor(private choose: (position: Position) => void) {}

  draw(rows: PassRow[], stages: Stages, lit: Set<number>): void {
    [this.positions, this.items] = [[], []];
    fill(
      this.element,
      ...rows.flatMap((pass, row) => [
        this.pass(pass, row, stages, lit.has(row)),
        ...this.substages(row, stages),
      ]),
    );
  }

  indexOf({ row, sub }: Position): number {
    return this.positions.findIndex((position) => position.row === row && position.sub === sub);
  }

  select(position: Position, reveal: boolean): void {
    if (this.chosen) this.chosen.ariaSelected = "false";
    const item = (this.chosen = this.items[this.indexOf(position)] as HTMLElement | undefined);
    if (!item) return;
    item.ariaSelected = "true";
    if (!reveal) return;
    const { element } = this;
    const [above, below] = [
      item.offsetTop - 20,
      item.offsetTop + item.offsetHeight + 20 - element.clientHeight,
    ];
    element.scrollTop = Math.max(below, Math.min(above, element.scrollTop));
  }

  private item(
    position: Position | null,
    className: string,
    title: string,
    ...content: HTMLElement[]
  ): HTMLElement {
    const item = h("div", { className: `wb-pass ${className}`, role: "option", title }, ...content);
    if (!position) return Object.assign(item, { ariaDisabled: "true" });
    // While stages arrive, an item may be drawn anew between the press and the click.
    item.onmousedown = item.onclick = () => this.choose(position);
    this.positions.push(position);
    this.items.push(item);
    return item;
  }

  private pass(pass: PassRow, row: number, stages: Stages, isLit: boolean): HTMLElement {
    const verdict = pass.verdict && VERDICTS[pass.verdict];
    const warns = pass.said.some(([severity]) => severity === "warning" || severity === "error");
    const said = pass.state !== "failed" && pass.said.length > 0;
    const facts = h(
      "span",
      "wb-facts",
      h("span", "wb-summary", summaryOf(pass, row, stages)),
      said && h("span", warns ? "wb-sign wb-warn" : "", `${warns ? "!" : "ⓘ"} ${pass.said.length}`),
      verdict && h("span", `wb-sign wb-mark wb-${verdict.tone}`, verdict.sign),
      isLit && h("span", { className: "wb-spark", title: "Has lit lines" }, "●"),
    );
    const anchors = pass.anchors.length > 0 && h("span", "wb-muted", ` on ${pass.anchors.at(-1)}`);
    const item = this.item(
      hasStage(pass) || pass.state === "failed" ? { row, sub: null } : null,
      `wb-${stateOf(pass, row, stages).replace(" ", "-")}`,
      pass.options ? `${pass.name}{${pass.options}}` : pass.name,
      h("span", "wb-index", String(row)),
      h("span", "wb-name", pass.name, anchors),
      facts,
    );
    item.dataset.stage = String(row);
    return item;
  }

  private substages(row: number, stages: Stages): HTMLElement[] {
    const unfolded = stages.unfolded.get(row);
    if (!unfolded) return [];
    if (!unfolded.steps?.length) {
      const text = unfolded.error ?? (unfolded.steps ? "Nothing happened inside." : "Unfolding…");
      return [
        h(
          "div",
          { className: "wb-aside", ariaBusy: String(!unfolded.steps && !unfolded.error) },
          text,
        ),
      ];
    }
    return unfolded.steps.map(({ label, note, tone, revision }, sub) =>
      this.item(
        { row, sub },
        `wb-substage wb-${tone}${revision.hunks.length ? "" : " wb-unchanged"}`,
        note ? `${label}\n${note}` : label,
        h("span", "wb-index", `${row}.${sub + 1}`),
        h("span", "wb-name", label),
      ),
    );
  }
}
