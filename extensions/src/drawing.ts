/** Blocks that Python draws, asked for again whenever a control changes. */

import { button, fill, h, message } from "./dom";
import { type Block, type Context, type Controls, Slot } from "./front";
import { Interrupted } from "./hosts/wire";

/** Whoever shows a drawing holds its controls, and knows whom to ask for it. */
export interface Source {
  controls(): Controls;
  setControls(controls: Controls): void;
  ask(controls: Controls): Promise<Block>;
}

export class Drawing {
  readonly element: HTMLElement;
  /** Whether the user stopped the work for it, and has not asked for it again. */
  isStopped = false;
  private readonly slot: Slot;
  private readonly problem = h("div", "wb-problem");
  private shown?: { block: Block; controls: Controls };
  private asking = false;
  private outdated = false;
  private cleared = false;

  constructor(
    private context: Context,
    private source: Source,
  ) {
    const control = (name: string, value: unknown) =>
      this.refresh({ ...source.controls(), [name]: value });
    this.slot = new Slot({ ...context, control });
    this.element = h("div", "wb-drawing", this.problem, this.slot.element);
  }

  /** One question is out at a time, so that a slow kernel never has a queue of stale ones. */
  refresh(controls?: Controls): void {
    if (controls) this.source.setControls(controls);
    [this.outdated, this.cleared, this.isStopped] = [true, false, false];
    if (!this.asking) void this.catchUp();
  }

  clear(): void {
    [this.outdated, this.cleared, this.isStopped] = [false, true, false];
    this.shown = undefined;
    this.slot.show(null);
    fill(this.problem);
  }

  private async catchUp(): Promise<void> {
    this.asking = true;
    this.element.ariaBusy = "true";
    await Promise.resolve(); // gathers the controls that one click sets
    while (this.outdated) {
      this.outdated = false;
      const controls = this.source.controls();
      const answer = await this.source.ask(controls).catch((error: Error) => error);
      if (this.cleared) continue;
      if (answer instanceof Interrupted) this.stop(answer.message);
      else if (answer instanceof Error) this.refuse(answer.message);
      else this.accept(answer, controls);
    }
    this.asking = false;
    this.element.ariaBusy = "false";
  }

  private accept(block: Block, controls: Controls): void {
    fill(this.problem);
    this.shown = { block, controls };
    this.slot.show(block);
  }

  private stop(text: string): void {
    [this.outdated, this.isStopped] = [false, true];
    const again = button("Try again", "Start this work again", () => this.refresh());
    this.showProblem(text, again);
  }

  private refuse(text: string): void {
    const { shown } = this;
    const isByControl = JSON.stringify(shown?.controls) !== JSON.stringify(this.source.controls());
    if (this.context.host.live || !shown || !isByControl) return this.showProblem(text);
    // An offline page goes back to what it has.
    this.source.setControls(shown.controls);
    this.slot.show(shown.block);
    fill(this.problem, h("div", "wb-muted", text));
  }

  private showProblem(text: string, way?: HTMLElement): void {
    this.slot.show(null);
    const reset = button("Start over", "Put the controls back as they were", () =>
      this.refresh({}),
    );
    const canReset = this.context.host.live && Object.keys(this.source.controls()).length > 0;
    fill(this.problem, message(text, "warn"), h("div", "wb-row", way, canReset && reset));
  }
}
