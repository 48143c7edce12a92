/** The stepper's top line: the pipeline, the launch, and what acts on the whole trace. */

import { button, download, fileNameOf, fill, h, message } from "../dom";
import type { Go, Host } from "../front";
import { GONE } from "../hosts/kernel";
import { LaunchControls } from "./launch";
import { VERDICTS } from "./passList";
import { PipelineEditor } from "./pipeline";
import { type Entries, hasStage, type Outline } from "./types";

interface Handlers {
  /** Resolves once the outline is that of all that the kernel has been told. */
  catchUp(): Promise<void>;
  go(to: Go): void;
  onChecked(): void;
  traits(): object;
  toggleFullScreen(): void;
}

export class Header {
  readonly element: HTMLElement;
  private outline?: Outline;
  private readonly editor: PipelineEditor;
  private readonly launch: LaunchControls;
  private readonly problem = h("div");
  private readonly progress = h("progress", { ariaLabel: "Passes done" });
  private readonly verdict = h("button", { type: "button", className: "wb-link wb-sign" });
  private readonly lower = button("Lower", "Run this pipeline (Enter)", () =>
    this.act(this.lower, () => this.sendPipeline()),
  );
  private readonly stop = button("Stop", "Stop the pass that is running", () =>
    this.act(this.stop, () => this.host.ask("stop_lowering")),
  );
  private readonly check = button(
    "Check",
    "Run every stage, and mark those whose answer differs",
    () => this.act(this.check, () => this.runCheck()),
  );
  /** By button, the last action that it started. */
  private readonly actions = new Map<HTMLElement, Promise<unknown>>();

  constructor(
    private host: Host,
    private handlers: Handlers,
  ) {
    const showVerdict = () => this.showVerdict();
    this.editor = new PipelineEditor(host, showVerdict, () => this.lower.click());
    this.launch = new LaunchControls(host.live, showVerdict, () =>
      this.act(this.launch.element, () => this.sendLaunch()),
    );
    this.verdict.onclick = () =>
      handlers.go({ stage: this.outline?.report?.firstBad, pane: "Verdict" });
    const save = button(
      "Save page",
      "One HTML file that works offline, with the drawings you looked at",
      () => this.act(save, () => this.savePage()),
    );
    this.stop.hidden = this.check.hidden = true;
    const line = h(
      "div",
      "wb-bar",
      h("span", "wb-lowering wb-control", "Pipeline", this.editor.element),
      ...(host.live ? [this.lower, this.stop] : []),
      this.launch.element,
      h(
        "span",
        "wb-control",
        host.live && this.check,
        h("span", "wb-verdict", this.verdict),
        host.live && save,
        button("⤢", "Full screen", handlers.toggleFullScreen),
      ),
    );
    this.element = h("div", "wb-header", line, this.problem, this.progress);
  }

  show(outline: Outline): void {
    if (outline.edition !== this.outline?.edition) {
      this.editor.show(outline.pipeline);
      this.host.ask<Entries>("entries").then(
        (entries) => outline.edition === this.outline?.edition && this.launch.offer(entries),
        () => undefined, // another tool's text need not parse here
      );
    }
    this.outline = outline;
    this.launch.show(outline.launch);
    const { rows } = outline;
    const hidden = !rows.some(({ state }) => state === "running");
    Object.assign(this.progress, { hidden, max: rows.length, value: rows.filter(hasStage).length });
    this.stop.hidden = hidden;
    this.check.hidden = rows.length < 2;
    this.showVerdict();
  }

  complain(text: string): void {
    const isNews = text && text !== GONE; // the view says that itself
    fill(this.problem, isNews && Object.assign(message(text, "bad"), { role: "alert" }));
  }

  dispose(): void {
    this.editor.dispose();
  }

  /** A verdict shows only while the controls beside it say what was checked. */
  private showVerdict(): void {
    const isEdited = this.launch.isEdited || this.editor.isEdited;
    const report = isEdited ? null : this.outline?.report;
    const { sign = "", tone = "plain" } = report ? VERDICTS[report.verdict] : {};
    this.element.classList.toggle("wb-edited", isEdited);
    Object.assign(this.verdict, {
      className: `wb-link wb-sign wb-${tone}`,
      textContent: sign,
      title: report?.summary ?? "",
      hidden: !report,
    });
  }

  private async sendPipeline(): Promise<void> {
    await this.host.ask("edit", { pipeline: this.editor.submit() });
    await this.handlers.catchUp();
  }

  private async sendLaunch(): Promise<void> {
    await this.host.ask("launch", this.launch.typed);
    await this.handlers.catchUp();
  }

  /** It checks what the controls say now, whether or not they were confirmed with Enter. */
  private async runCheck(): Promise<void> {
    if (this.launch.isEdited) await this.sendLaunch();
    if (this.editor.isEdited) await this.sendPipeline();
    await this.host.ask("check");
    await this.handlers.catchUp();
    this.handlers.onChecked();
  }

  private async savePage(): Promise<void> {
    const page = await this.host.ask<string>("page", { state: this.handlers.traits() });
    download(
      fileNameOf(this.outline?.name ?? "trace", "html"),
      new Blob([page], { type: "text/html" }),
    );
  }

  private async act(trigger: HTMLElement, action: () => Promise<unknown>): Promise<void> {
    trigger.ariaBusy = "true";
    this.complain("");
    const acting = action().catch((error: Error) => this.complain(error.message));
    this.actions.set(trigger, acting);
    await acting;
    if (this.actions.get(trigger) === acting) trigger.ariaBusy = "false";
  }
}
