/** Holds the one selection, and keeps the pass list, the IR and the open pane showing it. */

import { clamp } from "../dom";
import type { Context, Go, Host, Lit, Shown, Tone } from "../front";
import type { Emphasis } from "../ir/decorations";
import type { Place } from "../ir/viewer";
import { Frame } from "./frame";
import { Header } from "./header";
import { Notices } from "./notices";
import { Panes } from "./panes";
import { PassList, summaryOf } from "./passList";
import { carried, firstLineWith, placeOnLine, stageAfterEdit } from "./selection";
import { Stages } from "./stages";
import { StageView } from "./stageView";
import { type At, hasStage, type Outline, type Position, type Unfold } from "./types";

const USES_GRID = /gpu\.(block_id|global_id|grid_dim)/;

export class Stepper implements Shown<unknown> {
  readonly element: HTMLElement;
  private outline?: Outline;
  private stages: Stages;
  private at: At = { stage: 0, line: null, value: null };
  private sub: number | null = null;
  private pane: string | null = null;
  private readonly lights = new Map<object, Lit>();
  private readonly host: Host;
  private readonly frame: Frame;
  private readonly header: Header;
  private readonly list = new PassList((position) => this.choose(position));
  private readonly notices: Notices;
  private readonly stage: StageView;
  private readonly panes: Panes;

  constructor(outer: Context) {
    const host = (this.host = outer.host);
    const context: Context = {
      ...outer,
      go: (to) => this.go(to),
      light: (owner, lit) => this.light(owner, lit),
    };
    this.stages = new Stages(host, () => this.arrived());
    this.header = new Header(host, {
      changed: () => this.update(true),
      showStage: (stage) => this.go({ stage }),
      toggleFullScreen: () => this.frame.toggleFullScreen(),
    });
    this.stage = new StageView({
      step: (by) => this.step(by),
      unfold: (unfold) => this.unfold(unfold),
      pick: (place) => this.pick(place),
      explain: async (place) =>
        host.live && this.sub === null
          ? host.ask<string>("hover", { at: this.atPlace(place) }).catch(() => null)
          : null,
    });
    [this.notices, this.panes] = [new Notices(context), new Panes(context)];
    this.frame = new Frame({
      header: this.header.element,
      passes: this.list.element,
      stage: [this.stage.toolbar, this.notices.element, this.stage.viewer.element],
      tabs: this.panes.tabs,
      pane: this.panes.element,
    });
    this.element = this.frame.element;
    this.element.ariaBusy = "true";
    this.element.addEventListener("keydown", (event) => this.onKey(event));
    this.adoptState();
    host.watch("subject", () => void this.update(false));
    for (const name of ["stage", "line", "value", "pane"])
      host.watch(name, () => this.adoptState(name));
  }

  /** Asks for the outline again, as when a stage has arrived or the pipeline was edited. */
  async update(redraw: unknown): Promise<void> {
    const outline = await this.host.ask<Outline>("outline").catch((error: Error) => error);
    this.element.ariaBusy = "false";
    if (outline instanceof Error) return this.header.complain(outline.message);
    const before = this.outline;
    this.outline = outline;
    if (before && outline.edition !== before.edition) {
      this.stages.close();
      this.stages = new Stages(this.host, () => this.arrived());
      const stage = stageAfterEdit(this.at.stage, before.rows, outline.rows);
      this.at = { stage, line: null, value: null };
      this.sub = null;
    }
    const failed = outline.rows.findIndex(({ state }) => state === "failed");
    if (failed > 0 && (this.at.stage >= failed || (!before && outline.startsAtFailure))) {
      this.at = { ...this.at, stage: failed - 1, failed: true };
    }
    this.element.classList.toggle("wb-single", outline.rows.length === 1);
    this.frame.makeRoom(outline.rows.length * 2.2);
    this.header.show(outline);
    this.panes.offer(outline);
    outline.rows.forEach(({ unfolds }, row) => {
      const unasked = unfolds.find((unfold) => unfold.unasked);
      const isNew = outline.edition !== before?.edition || !before.rows[row].unfolds.length;
      if (unasked && isNew) void this.stages.unfold(row, unasked);
    });
    this.drawList();
    this.show(redraw === true || outline.report?.verdict !== before?.report?.verdict);
  }

  dispose(): void {
    this.stages.close();
    for (const part of [this.header, this.panes, this.notices, this.stage.viewer]) part.dispose();
  }

  private get position(): Position {
    return { row: this.at.stage + Number(Boolean(this.at.failed)), sub: this.sub };
  }

  /** Takes the selection from Python. A line and a value belong to the stage that they were set in. */
  private adoptState(changed?: string): void {
    const { host } = this;
    const [stage, pane] = [host.get<number>("stage"), host.get<string | null>("pane")];
    const [line, value] = [host.get<number | null>("line"), host.get<string | null>("value")];
    if (changed === "stage" && line === this.at.line && value === this.at.value)
      return this.go({ stage, pane });
    this.at = { stage, line: changed === "value" && line === this.at.line ? null : line, value };
    [this.sub, this.pane] = [null, pane ?? (changed === "value" && value ? "Values" : null)];
    this.show();
  }

  private go({ stage, line, value, pane }: Go): void {
    if (pane != null) this.pane = pane || null;
    if (stage != null && (stage !== this.at.stage || this.sub !== null || this.at.failed))
      this.move({ row: stage, sub: null });
    if (line != null || value != null)
      this.at = { stage: this.at.stage, line: line ?? null, value: value ?? null };
    this.show();
  }

  private move({ row, sub }: Position): void {
    const failed = this.outline?.rows[row]?.state === "failed";
    const stage = row - Number(failed);
    const kept = sub === null ? carried(this.at, stage, this.stages) : { line: null, value: null };
    this.at = failed ? { stage, ...kept, failed } : { stage, ...kept };
    this.sub = sub;
  }

  private choose(position: Position): void {
    this.move(position);
    this.show();
  }

  private step(by: number): void {
    const { positions } = this.list;
    const from = this.list.indexOf(this.position);
    this.choose(
      positions[clamp((from < 0 ? positions.length : from) + by, 0, positions.length - 1)],
    );
  }

  private unfold(unfold: Unfold): void {
    const { row } = this.position;
    if (this.stages.unfolded.get(row)?.pane === unfold.pane) this.stages.unfolded.delete(row);
    else void this.stages.unfold(row, unfold);
    this.drawList();
    this.choose({ row, sub: null });
    this.element.focus({ preventScroll: true });
  }

  private atPlace({ line, column, token }: Place): At {
    const value = token?.kind === "value" ? token.text : null;
    return { ...this.at, line, column, word: token?.text ?? null, value };
  }

  private async pick(place: Place): Promise<void> {
    if (this.sub !== null) return;
    const at = (this.at = this.atPlace(place));
    this.show();
    const pane = await this.panes.claimant(at);
    if (pane && at === this.at) this.go({ pane });
  }

  private light(owner: object, lit: Lit | null): void {
    if (lit) this.lights.set(owner, lit);
    else this.lights.delete(owner);
    this.drawList();
    this.stage.emphasize(
      this.emphasis(),
      (lit?.reveal && this.sub === null && lit.lines[this.at.stage]) || [],
    );
  }

  private emphasis(): Emphasis {
    const { stage, line, value } = this.at;
    const lit = new Map<number, Tone>();
    for (const { lines, tone } of this.sub === null ? this.lights.values() : []) {
      for (const line of lines[stage] ?? []) lit.set(line, tone);
    }
    for (const line of this.substage?.lit ?? []) lit.set(line, "plain");
    const lines = this.stages.at({ row: stage, sub: null })?.lines ?? [];
    return { lit, line: line ?? (value ? firstLineWith(lines, value) : null), value };
  }

  private get substage() {
    return this.stages.unfolded.get(this.position.row)?.steps?.[this.sub ?? -1];
  }

  private drawList(): void {
    const lit = [...this.lights.values()].flatMap(({ lines }) =>
      Object.keys(lines).filter((row) => lines[row].length),
    );
    this.list.draw(this.outline?.rows ?? [], this.stages, new Set(lit.map(Number)));
    this.list.select(this.position, false);
  }

  private arrived(): void {
    this.drawList();
    this.showStage(false);
  }

  private show(redraw = false): void {
    const { outline, at } = this;
    if (!outline) return;
    const count = outline.rows.filter(hasStage).length;
    this.stages.want(Math.min(at.stage, count - 1), count);
    this.showStage(true);
    if (at.stage >= count) return; // it is still on its way
    this.panes.show(this.pane, at, redraw);
    this.host.set({ stage: at.stage, line: at.line, value: at.value, pane: this.pane });
  }

  private showStage(reveal: boolean): void {
    const { position, substage, stages, at } = this;
    const pass = this.outline?.rows[position.row];
    if (!pass) return;
    const revision = stages.at(substage ? position : { row: at.stage, sub: null });
    const index = this.list.indexOf(position);
    this.list.select(position, reveal);
    this.element.dataset.stage = String(position.row);
    const summary = at.failed ? "failed on the IR below" : summaryOf(pass, position.row, stages);
    this.stage.caption({
      title: substage?.label ?? pass.name,
      detail: substage
        ? `inside ${pass.name}`
        : [summary, !at.failed && stages.counts.get(at.stage), pass.options]
            .filter(Boolean)
            .join(" · "),
      canStep: [index !== 0, index < this.list.positions.length - 1],
      unfolds: pass.unfolds,
      unfoldedPane: stages.unfolded.get(position.row)?.pane,
    });
    this.notices.show(pass, substage, stages.errors.get(at.stage));
    const plain = Boolean(at.failed) && !substage;
    const emphasis = this.emphasis();
    if (this.stage.isShowing(revision, plain)) {
      return this.stage.emphasize(emphasis, reveal && emphasis.line ? [emphasis.line] : []);
    }
    this.stage.show(revision, emphasis, plain);
    const lines = (revision?.lines.length ?? 0) + (revision?.removed ?? 0);
    this.frame.makeRoom(lines + this.notices.linesWanted);
    if (revision?.lines.some((line) => USES_GRID.test(line))) this.header.offerGrid();
  }

  private onKey(event: KeyboardEvent): void {
    const target = event.target as HTMLElement;
    const isTyping = target.closest("input, select, .wb-pipeline, .wb-pane, .wb-notices");
    if (
      isTyping ||
      event.defaultPrevented ||
      event.ctrlKey ||
      event.metaKey ||
      event.altKey ||
      event.shiftKey
    )
      return;
    const down = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    const by = down ?? { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    const { revision, viewer } = this.stage;
    if (down && revision && target.closest(".wb-ir") && this.sub === null) {
      const line = clamp(
        (this.at.line ?? viewer.topLine() - down) + down,
        1,
        revision.lines.length,
      );
      this.at = this.atPlace(placeOnLine(revision.lines, line));
      this.show();
    } else if (by) this.step(by);
    else if (event.key === "n" || event.key === "p")
      viewer.scrollToChange(event.key === "n" ? 1 : -1);
    else return;
    event.preventDefault();
    event.stopPropagation();
  }
}
