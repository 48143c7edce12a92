/** What stands above a stage's IR: its failure, what the pass said, its verdict, a sub-stage's note. */

import { fill, h, message } from "../dom";
import { type Block, type Context, Slot, type Tone } from "../front";
import { VERDICTS } from "./passList";
import type { PassRow, Substage } from "./types";

const TONES: Record<string, Tone> = { error: "bad", warning: "warn" };
const FAILURE = { front: "action", parameters: { kind: "failure" } };
const REPORTING = {
  front: "group",
  kind: "row",
  blocks: [
    { ...FAILURE, label: "Reduce", method: "reduce", go: { pane: "Reduce" } },
    {
      ...FAILURE,
      label: "Download the reproducer",
      method: "reproducer",
      filename: "reproducer.mlir",
    },
  ],
} as Block;

export class Notices {
  readonly element = h("div", "wb-notices");
  private readonly messages = h("div", "wb-column");
  private readonly detail: Slot;

  constructor(context: Context) {
    this.detail = new Slot(context);
    this.element.append(this.messages, this.detail.element);
  }

  show(pass: PassRow, substage: Substage | undefined, error: string | undefined): void {
    const said = pass.said.map(([severity, text]): [Tone, string] => [
      TONES[severity] ?? "muted",
      text,
    ]);
    if (error) said.unshift(["bad", error]);
    const shown: [Tone, string][] = substage ? [[substage.tone, substage.note]] : said;
    const { verdict } = pass;
    const found =
      !substage &&
      verdict &&
      verdict !== "same" &&
      h("div", "wb-found", message(pass.note || verdict, VERDICTS[verdict].tone));
    fill(this.messages, found, ...shown.map(([tone, text]) => text && message(text, tone)));
    this.detail.show(substage?.detail ?? (pass.isBug ? REPORTING : null));
    this.element.hidden = !this.messages.hasChildNodes() && !substage?.detail;
  }

  /** In lines of IR, for the stepper's height, of which notices get under a half. */
  get linesWanted(): number {
    return this.element.hidden ? 0 : 6 + 2 * (this.messages.textContent ?? "").split("\n").length;
  }

  dispose(): void {
    this.detail.dispose();
  }
}
