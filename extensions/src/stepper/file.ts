/** The stepper on a file, with the choice of its program and what is wrong with its text. */

import { fill, h, message } from "../dom";
import type { Context, Shown } from "../front";
import { blankState, writeState } from "./state";
import { Stepper } from "./stepper";

/** What `workbench/views/stepper/opened_file.py` answers. */
interface FileState {
  programs: number;
  problem: string;
  hasStepper: boolean;
  /** The text does not load, so the stepper still shows the one before. */
  isStale: boolean;
  setup: { program?: number | null };
}

const STALE = "The stages below are those of the last text that loaded.";

export class FileView implements Shown<unknown> {
  readonly element: HTMLElement;
  private stepper?: Stepper;
  private readonly program = h("select", { ariaLabel: "Program", hidden: true });
  private readonly problem = h("div", "wb-file-problem");

  constructor(private context: Context) {
    const { host } = context;
    this.element = h("div", "wb-file", this.program, this.problem);
    this.program.onchange = () =>
      host.ask("choose", { index: this.program.selectedIndex }).catch(() => undefined);
    host.watch("subject", () => void this.update());
  }

  async update(): Promise<void> {
    const file = await this.context.host.ask<FileState>("file").catch(() => null);
    if (file) this.show(file);
  }

  dispose(): void {
    this.stepper?.dispose();
    this.stepper?.element.remove();
    this.stepper = undefined;
  }

  private show({ programs, problem, hasStepper, isStale, setup }: FileState): void {
    const { host } = this.context;
    host.set({ setup }); // for a host that outlives its kernel
    const option = (_: unknown, at: number) => new Option(`Program ${at + 1} of ${programs}`);
    if (programs !== this.program.length)
      fill(this.program, ...Array.from({ length: programs }, option));
    Object.assign(this.program, { selectedIndex: setup.program ?? 0, hidden: programs < 2 });
    fill(
      this.problem,
      problem && Object.assign(message(problem, "bad"), { role: "alert" }),
      isStale && hasStepper && h("div", "wb-muted", STALE),
    );
    this.element.classList.toggle("wb-stale", isStale);
    if (hasStepper && !this.stepper) {
      this.stepper = new Stepper(this.context);
      this.element.append(this.stepper.element);
      this.stepper.update();
    } else if (!hasStepper && this.stepper) {
      this.dispose();
      writeState(host, blankState());
    }
  }
}
