/** The rows that the viewer shows: one text, or its changes from another with the rest folded. */

import { Text } from "@codemirror/state";

/** Lines [from, to) of the text before became lines [from, to) of the text after, counted from 0. */
export type Hunk = [oldFrom: number, oldTo: number, newFrom: number, newTo: number];

export interface Row {
  kind: "same" | "added" | "removed" | "folded";
  /** From 1, in the text after; for a removed row, in the text before. */
  line: number;
  /** For a folded row, how many lines it hides. */
  count?: number;
  /** The row that this one replaced or became, where changed lines pair up. */
  partner?: string;
}

const CONTEXT = 6;
const LEAST_FOLDED = 12;

export function linesOf(text: string): string[] {
  return text.replace(/\n+$/, "").split("\n");
}

/** Whether each line is its partner reworked, which reads best with the two together. */
function areEdits(removed: string[], added: string[]): boolean {
  const opOf = (line: string) => /[a-z]\w*\.\w+/.exec(line)?.[0];
  if (removed.length !== added.length) return false;
  return removed.length === 1 || removed.every((line, at) => opOf(line) === opOf(added[at]));
}

export class Listing {
  readonly rows: Row[] = [];
  readonly doc: Text;
  private readonly rowByLine: Int32Array;

  /** Folds that hold a line of `opened` stay open. */
  constructor(
    readonly after: string[],
    private before: string[] = [],
    private hunks: Hunk[] = [],
    private opened: number[] = [],
  ) {
    const texts: string[] = [];
    this.rowByLine = new Int32Array(after.length + 1).fill(-1);
    const add = (row: Row, text: string) => {
      if (row.kind === "same" || row.kind === "added") this.rowByLine[row.line] = texts.length;
      this.rows.push(row);
      texts.push(text);
    };
    const addSame = (from: number, to: number) => {
      const [start, end] = [from && from + CONTEXT, to < after.length ? to - CONTEXT : to];
      const folds =
        hunks.length > 0 &&
        end - start >= LEAST_FOLDED &&
        !opened.some((line) => line > start && line <= end);
      for (let at = from; at < to; at++) {
        if (folds && at === start) {
          add(
            { kind: "folded", line: at + 1, count: end - start },
            `⋯ ${end - start} unchanged lines`,
          );
          at = end - 1;
        } else add({ kind: "same", line: at + 1 }, after[at]);
      }
    };
    let next = 0;
    for (const [oldFrom, oldTo, newFrom, newTo] of hunks) {
      addSame(next, newFrom);
      const [removed, added] = [before.slice(oldFrom, oldTo), after.slice(newFrom, newTo)];
      const remove = (at: number, partner?: string) =>
        add({ kind: "removed", line: oldFrom + at + 1, partner }, removed[at]);
      const insert = (at: number, partner?: string) =>
        add({ kind: "added", line: newFrom + at + 1, partner }, added[at]);
      if (areEdits(removed, added)) {
        for (const at of removed.keys()) {
          remove(at, added[at]);
          insert(at, removed[at]);
        }
      } else {
        removed.forEach((_, at) => remove(at));
        added.forEach((_, at) => insert(at));
      }
      next = newTo;
    }
    addSame(next, after.length);
    this.doc = Text.of(texts);
  }

  /** The row, from 0, of a line of the text after; -1 if it is folded away. */
  rowOf(line: number): number {
    return this.rowByLine[line] ?? -1;
  }

  /** This listing, with those lines out of their folds. */
  showing(lines: number[]): Listing {
    const hidden = lines.filter(
      (line) => line >= 1 && line <= this.after.length && this.rowOf(line) < 0,
    );
    return hidden.length
      ? new Listing(this.after, this.before, this.hunks, [...this.opened, ...hidden])
      : this;
  }

  /** The first row of each run of changes. */
  changeStarts(): number[] {
    const isChange = (row?: Row) => row?.kind === "added" || row?.kind === "removed";
    return this.rows.flatMap((row, at) =>
      isChange(row) && !isChange(this.rows[at - 1]) ? [at] : [],
    );
  }
}
