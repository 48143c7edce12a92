/** The stepper's top line: the pipeline, and what acts on the whole trace. */

import { button, download, fileNameOf, fill, h, message, onCommit } from "../dom";
import type { Host } from "../front";
import { VERDICTS } from "./passList";
import { PipelineEditor } from "./pipeline";
import { hasStage, type Outline } from "./types";

interface Handlers {
  /** Something changed in the kernel, so the outline and the open pane are out of date. */
  changed(): Promise<void>;
  showStage(stage: number): void;
  toggleFullScreen(): void;
}

export class Header {
  readonly element: HTMLElement;
  private outline?: Outline;
  private readonly editor: PipelineEditor;
  private readonly problem = h("div");
  private readonly progress = h("progress", { ariaLabel: "Passes done" });
  private readonly verdict = h("span");
  private readonly program = h("select", { ariaLabel: "Program", hidden: true });
  private readonly grid = h("input", {
    type: "text",
    placeholder: "1, 1, 1",
    title: "Workgroups along x, y and z",
  });
  private readonly gridBox = h(
    "label",
    { className: "wb-control wb-launch", hidden: true },
    "Grid",
    this.grid,
  );
  private readonly check = button(
    "Check",
    "Run every stage, and mark those whose answer differs",
    () =>
      this.act(this.check, async () => {
        await this.host.ask("check");
        await this.handlers.changed();
        const firstBad = this.outline?.report?.firstBad;
        if (firstBad != null) this.handlers.showStage(firstBad);
      }),
  );

  constructor(
    private host: Host,
    private handlers: Handlers,
  ) {
    const tell = (method: string, parameters: object) =>
      host.ask(method, parameters).then(handlers.changed);
    const lower = button("Lower", "Run this pipeline (Enter)", () =>
      this.act(lower, () => tell("edit", { pipeline: this.editor.text })),
    );
    const save = button(
      "Save page",
      "One HTML file that works offline, with the drawings you looked at",
      () => this.act(save, () => this.savePage()),
    );
    this.editor = new PipelineEditor(host, () => lower.click());
    onCommit(this.grid, () =>
      this.act(this.check, () => tell("launch", { grid: this.grid.value })),
    );
    this.program.onchange = () =>
      this.act(lower, () => tell("choose", { index: this.program.selectedIndex }));
    const actions = host.live
      ? [lower, this.gridBox, this.check, this.verdict, save]
      : [this.verdict];
    const fullScreen = button("⤢", "Full screen", handlers.toggleFullScreen);
    const line = h(
      "div",
      "wb-bar",
      host.live && this.program,
      h("span", "wb-control", "Pipeline"),
      this.editor.element,
      ...actions,
      fullScreen,
    );
    this.element = h("div", "wb-header", line, this.problem, this.progress);
  }

  show(outline: Outline): void {
    if (outline.edition !== this.outline?.edition) {
      this.editor.text = outline.pipeline;
      if (outline.file) this.showFile(outline.file);
    }
    if (outline.grid !== this.outline?.grid) this.grid.value = outline.grid;
    this.outline = outline;
    const { rows, report } = outline;
    const hidden = !rows.some(({ state }) => state === "running");
    Object.assign(this.progress, { hidden, max: rows.length, value: rows.filter(hasStage).length });
    this.check.hidden = rows.length < 2;
    const verdict = report && VERDICTS[report.verdict];
    this.verdict.hidden = !verdict;
    fill(this.verdict, verdict && h("span", `wb-sign wb-${verdict.tone}`, verdict.sign));
  }

  complain(text: string): void {
    fill(this.problem, text && Object.assign(message(text, "bad"), { role: "alert" }));
  }

  offerGrid(): void {
    this.gridBox.hidden = false;
  }

  dispose(): void {
    this.editor.dispose();
  }

  private showFile({ programs, chosen, problem }: NonNullable<Outline["file"]>): void {
    const option = (_: unknown, at: number) => new Option(`Program ${at + 1} of ${programs}`);
    fill(this.program, ...Array.from({ length: programs }, option));
    Object.assign(this.program, { selectedIndex: chosen, hidden: programs < 2 });
    this.complain(problem);
  }

  private async savePage(): Promise<void> {
    const state = Object.fromEntries(
      ["stage", "line", "value", "pane"].map((name) => [name, this.host.get(name)]),
    );
    const page = await this.host.ask<string>("page", { state });
    download(
      fileNameOf(this.outline?.name ?? "trace", "html"),
      new Blob([page], { type: "text/html" }),
    );
  }

  private async act(trigger: HTMLButtonElement, action: () => Promise<unknown>): Promise<void> {
    if (trigger.ariaBusy === "true") return;
    trigger.ariaBusy = "true";
    this.complain("");
    await action().catch((error: Error) => {
      this.complain(error.message);
      this.program.selectedIndex = this.outline?.file?.chosen ?? 0;
    });
    trigger.ariaBusy = "false";
  }
}
