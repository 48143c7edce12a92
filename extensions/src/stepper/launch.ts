/** The controls for the function that runs, its grid and its block. */

import { fill, h, onCommit } from "../dom";
import type { Entries, Launch } from "./types";

export class LaunchControls {
  readonly element: HTMLElement;
  private shown: Launch = { entry: "", grid: "", block: "" };
  private entries: Entries = { functions: [], hasKernel: false };
  private readonly entry = h("select", { title: "The function that Check and the panes run" });
  private readonly grid = sizesField("Workgroups along x, y and z");
  private readonly block = sizesField("Threads of a workgroup along x, y and z");
  private readonly labels = [
    h("label", "wb-control", "Function", this.entry),
    h("label", "wb-control", "Grid", this.grid),
    h("label", "wb-control", "Block", this.block),
  ];

  constructor(isLive: boolean, onInput: () => void, commit: () => void) {
    this.element = h("span", "wb-launch", ...this.labels);
    this.element.oninput = onInput;
    this.entry.onchange = commit;
    for (const field of [this.grid, this.block]) onCommit(field, commit);
    for (const control of [this.entry, this.grid, this.block]) control.disabled = !isLive;
    this.draw();
  }

  get typed(): Launch {
    return { entry: this.entry.value, grid: this.grid.value, block: this.block.value };
  }

  /** Whether the controls say something else than what the kernel has. */
  get isEdited(): boolean {
    return Object.entries(this.typed).some(([name, text]) => text !== this.shown[name as "grid"]);
  }

  /** What the user is typing stays. */
  show(launch: Launch): void {
    const { typed, shown } = this;
    this.shown = launch;
    for (const name of ["grid", "block"] as const) {
      if (typed[name] === shown[name]) this[name].value = launch[name];
    }
    this.draw(typed.entry === shown.entry ? launch.entry : typed.entry);
  }

  offer(entries: Entries): void {
    this.entries = entries;
    this.draw();
  }

  private draw(entry = this.entry.value): void {
    const { functions, hasKernel } = this.entries;
    const names = [...new Set(["", ...functions, entry])];
    if (String(names) !== String([...this.entry.options].map(({ value }) => value)))
      fill(this.entry, ...names.map((name) => new Option(name ? `@${name}` : "auto", name)));
    this.entry.value = entry;
    const [function_, grid, block] = this.labels;
    function_.hidden = functions.length < 2 && !entry;
    grid.hidden = !hasKernel && !this.grid.value;
    block.hidden = !hasKernel && !this.block.value;
  }
}

function sizesField(what: string): HTMLInputElement {
  const title = `${what}. Left empty, the workbench finds them.`;
  return h("input", { type: "text", placeholder: "auto", spellcheck: false, title });
}
