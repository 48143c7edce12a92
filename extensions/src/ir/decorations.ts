/** Colours the rows that are in sight: tokens, changes, and what is lit or selected. */

import type { Range } from "@codemirror/state";
import { Decoration, type DecorationSet, type EditorView } from "@codemirror/view";
import type { Tone } from "../front";
import type { Listing } from "./listing";
import { type Token, tokensOf } from "./tokens";

export interface Emphasis {
  lit: Map<number, Tone>;
  line: number | null;
  value: string | null;
  /** The lines within which `value` names the same thing; a name is reused in other functions. */
  scope?: [number, number];
}

const LONGEST_COMPARED = 2000;
const LONGEST_COLOURED = 20_000;

/** The span of `text` that differs from `other`, where numbered names count as equal. */
function changedSpan(text: string, other: string): [number, number] | null {
  if (text.length + other.length > LONGEST_COMPARED) return null;
  const [own, others] = [[...tokensOf(text)], [...tokensOf(other)]];
  const alike = (a?: Token, b?: Token) =>
    a &&
    b &&
    (a.text === b.text || (a.kind === b.kind && (a.kind === "value" || a.kind === "block")));
  let [start, end] = [0, 0];
  while (alike(own[start], others[start])) start++;
  while (
    end < Math.min(own.length, others.length) - start &&
    alike(own.at(-1 - end), others.at(-1 - end))
  )
    end++;
  const isPartial = start + end >= 3 && start + end < own.length;
  return isPartial ? [own[start].from, own[own.length - 1 - end].to] : null;
}

export function decorate(view: EditorView, listing: Listing, emphasis: Emphasis): DecorationSet {
  const found: Range<Decoration>[] = [];
  const mark = (name: string, from: number, to: number) =>
    found.push(Decoration.mark({ class: name }).range(from, to));
  const { doc } = view.state;
  const [first, last] = emphasis.scope ?? [0, Infinity];
  for (
    let number = doc.lineAt(view.viewport.from).number;
    number <= doc.lineAt(view.viewport.to).number;
    number++
  ) {
    const { from, text } = doc.line(number);
    const { kind, line, partner } = listing.rows[number - 1];
    const isCurrent = kind === "same" || kind === "added";
    const tone = isCurrent && emphasis.lit.get(line);
    const classes = [
      `wb-${kind}`,
      tone && `wb-lit wb-lit-${tone}`,
      isCurrent && line === emphasis.line && "wb-at",
    ];
    found.push(Decoration.line({ class: classes.filter(Boolean).join(" ") }).range(from));
    if (kind === "folded") continue;
    const span = partner === undefined ? null : changedSpan(text, partner);
    if (span) mark("wb-changed", from + span[0], from + span[1]);
    for (const token of tokensOf(text.slice(0, LONGEST_COLOURED))) {
      const isChosen = isCurrent && token.text === emphasis.value && line >= first && line <= last;
      const name = `wb-token-${token.kind}${isChosen ? " wb-chosen" : ""}`;
      if (token.kind !== "word") mark(name, from + token.from, from + token.to);
    }
  }
  return Decoration.set(found, true);
}
