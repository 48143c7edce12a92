/** Blocks that Python draws, asked for again whenever a control changes. */

import { button, fill, h } from "./dom";
import { type Block, type Context, type Controls, Slot } from "./front";

export class Drawing {
  controls: Controls = {};
  readonly element: HTMLElement;
  private readonly slot: Slot;
  private readonly problem = h("div", "wb-problem");
  private asking = false;
  private outdated = false;
  private cleared = false;

  constructor(
    context: Context,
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
      else fill(this.problem);
      this.slot.show(answer instanceof Error ? null : answer);
    }
    this.asking = false;
    this.element.ariaBusy = "false";
  }

  private refuse(message: string): void {
    const reset = button("Start over", "Put the controls back as they were", () => {
      this.controls = {};
      this.refresh();
    });
    const canReset = Object.keys(this.controls).length > 0;
    fill(this.problem, h("div", "wb-text wb-mono wb-warn", message), canReset && reset);
  }
}
