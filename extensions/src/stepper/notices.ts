/** What stands above a stage's IR: its failure, what the pass said, its verdict, a sub-stage's note. */

import { button, download, fill, h, message } from "../dom";
import { type Context, Slot, type Tone } from "../front";
import { VERDICTS } from "./passList";
import type { PassRow, Substage } from "./types";

const TONES: Record<string, Tone> = { error: "bad", warning: "warn" };

export class Notices {
  readonly element = h("div", "wb-notices");
  private readonly messages = h("div", "wb-column");
  private readonly detail: Slot;

  constructor(private context: Context) {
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
    const save = async () => {
      const text = await this.context.host.ask<string>("reproducer");
      download("reproducer.mlir", new Blob([text], { type: "text/plain" }));
    };
    fill(
      this.messages,
      found,
      ...shown.map(([tone, text]) => text && message(text, tone)),
      pass.state === "failed" &&
        button("Save a reproducer", "The IR below, under a RUN line for this pass", save),
    );
    this.detail.show(substage?.detail ?? null);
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
