/** How the selection moves without a click. */

import { tokensOf } from "../ir/tokens";
import type { Place } from "../ir/viewer";
import type { Stages } from "./stages";
import { type At, hasStage, type PassRow } from "./types";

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

type Edition = [rows: PassRow[], stages: Stages];

/** The first pass that an edit changed, or else the selection, as far as the new text has it. */
export async function afterEdit(
  at: At,
  [before, old]: Edition,
  [rows, stages]: Edition,
): Promise<At> {
  const changed = rows.findIndex(
    ({ name, options }, row) =>
      row > 0 && (name !== before[row]?.name || options !== before[row].options),
  );
  const selected = at.stage + Number(Boolean(at.failed));
  const stage = changed < 0 ? Math.min(selected, rows.length - 1) : changed;
  // Fetched first, so that the old text gives way to the new with no blank between them.
  if (hasStage(rows[stage])) await stages.fetchFor(stage).catch(() => undefined);
  const lineIn = (edition: Stages) =>
    at.line && edition.at({ row: stage, sub: null })?.lines[at.line - 1];
  const isKept = stage === at.stage && lineIn(stages) && lineIn(stages) === lineIn(old);
  return isKept ? { stage, line: at.line, value: at.value } : { stage, line: null, value: null };
}

/** A selection that is past the passes that ran falls back on the one that failed, or the last. */
export function onRows(at: At, rows: PassRow[]): At {
  const failed = rows.findIndex(({ state }) => state === "failed");
  const row = at.stage + Number(Boolean(at.failed));
  if (row === failed) return { ...at, stage: failed - 1, failed: true };
  const nothing = { line: null, value: null };
  if (failed > 0 && row > failed) return { ...nothing, stage: failed - 1, failed: true };
  return at.failed || row >= rows.length
    ? { ...nothing, stage: Math.min(row, rows.length - 1) }
    : at;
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
