/** How the selection moves without a click. */

import { tokensOf } from "../ir/tokens";
import type { Place } from "../ir/viewer";
import type { Stages } from "./stages";
import type { At, PassRow } from "./types";

function valuesOn(text: string): string[] {
  return [...tokensOf(text)].filter(({ kind }) => kind === "value").map(({ text }) => text);
}

export function firstLineWith(lines: string[], value: string): number | null {
  return (
    lines.findIndex((line) => line.includes(value) && valuesOn(line).includes(value)) + 1 || null
  );
}

/** The line's first token, which is its op's result if it has one. */
export function placeOnLine(lines: string[], line: number): Place {
  const [token = null] = tokensOf(lines[line - 1]);
  return { line, column: token?.from ?? 0, token };
}

/** The first pass that the edit changed, or else the stage that was selected. */
export function stageAfterEdit(selected: number, before: PassRow[], after: PassRow[]): number {
  const changed = after.findIndex(
    ({ name, options }, row) => name !== before[row]?.name || options !== before[row].options,
  );
  return changed < 0 ? Math.min(selected, after.length - 1) : changed;
}

/** The selected line and value in another stage, as far as the passes between kept them. */
export function carried(
  { stage: from, line, value }: At,
  to: number,
  stages: Stages,
): Pick<At, "line" | "value"> {
  if (from === to) return { line, value };
  const lost = { line: null, value: null };
  const revisionOf = (row: number) => stages.at({ row, sub: null });
  const text = line && revisionOf(from)?.lines[line - 1];
  for (let stage = from; line && stage !== to; stage += Math.sign(to - from)) {
    line = revisionOf(to > from ? stage + 1 : stage)?.follow(line, to < from) ?? null;
  }
  const now = line && revisionOf(to)?.lines[line - 1];
  if (!text || !now) return lost;
  return { line, value: (value && valuesOn(now)[valuesOn(text).indexOf(value)]) ?? null };
}
