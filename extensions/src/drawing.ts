/** Blocks that Python draws, asked for again whenever a control changes. */

import { button, fill, h, message } from "./dom";
import { type Block, type Context, type Controls, Slot } from "./front";

export class Drawing {
  controls: Controls = {};
  readonly element: HTMLElement;
  private readonly slot: Slot;
  private readonly problem = h("div", "wb-problem");
  private shown?: { block: Block; controls: Controls };
  private asking = false;
  private outdated = false;
  private cleared = false;

  constructor(
    private context: Context,
    private ask: (controls: Controls) => Promise<Block>,
  ) {
    const control = (name: string, value: unknown) => {
      this.controls = { ...this.controls, [name]: value };
      this.refresh();
    };
    this.slot = new Slot({ ...context, control });
    this.element = h("div", "wb-drawing", this.problem, this.slot.element);
  }

  /** One question is out at a time, so that a slow kernel never has a queue of stale ones. */
  refresh(): void {
    [this.outdated, this.cleared] = [true, false];
    if (!this.asking) void this.catchUp();
  }

  clear(): void {
    [this.outdated, this.cleared] = [false, true];
    this.slot.show(null);
  }

  private async catchUp(): Promise<void> {
    this.asking = true;
    this.element.ariaBusy = "true";
    await Promise.resolve(); // gathers the controls that one click sets
    while (this.outdated) {
      this.outdated = false;
      const answer = await this.ask(this.controls).catch((error: Error) => error);
      if (this.cleared) continue;
      if (answer instanceof Error) this.refuse(answer.message);
      else this.accept(answer);
    }
    this.asking = false;
    this.element.ariaBusy = "false";
  }

  private accept(block: Block): void {
    fill(this.problem);
    this.shown = { block, controls: this.controls };
    this.slot.show(block);
  }

  private refuse(text: string): void {
    if (!this.context.host.live && this.shown && Object.keys(this.controls).length) {
      // An offline page goes back to what it has.
      this.controls = this.shown.controls;
      this.slot.show(this.shown.block);
      return fill(this.problem, h("div", "wb-muted", text));
    }
    this.slot.show(null);
    const reset = button("Start over", "Put the controls back as they were", () => {
      this.controls = {};
      this.refresh();
    });
    const canReset = Object.keys(this.controls).length > 0;
    fill(this.problem, message(text, "warn"), canReset && reset);
  }
}
