/** Keeps the pass list, the IR and the open pane showing the kernel's outline and the one state. */

import { clamp } from "../dom";
import type { Context, Go, Host, Lit, Shown, Tone } from "../front";
import type { Emphasis } from "../ir/decorations";
import type { Place } from "../ir/viewer";
import { Frame } from "./frame";
import { Header } from "./header";
import { Notices } from "./notices";
import { OutlineFeed } from "./outlineFeed";
import { controlsAfterMove, isSame, Panes } from "./panes";
import { PassList, summaryOf } from "./passList";
import { afterEdit, carried, firstLineWith, onRows, placeOnLine } from "./selection";
import { Stages } from "./stages";
import { StageView } from "./stageView";
import { readState, type State, traitsOf, writeState } from "./state";
import { type At, hasStage, type Outline, type Position, type Unfold } from "./types";

export class Stepper implements Shown<unknown> {
  readonly element: HTMLElement;
  private outline?: Outline;
  private state: State;
  private stages: Stages;
  /** An offline page has each selection's drawing only for the controls that it opened with. */
  private readonly firstControls: State["controls"];
  private readonly lights = new Map<object, Lit>();
  private readonly host: Host;
  private readonly feed: OutlineFeed;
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
    this.state = readState(host);
    this.firstControls = this.state.controls;
    this.stages = new Stages(host, () => this.arrived());
    this.feed = new OutlineFeed(host, (outline) => this.receive(outline));
    this.header = new Header(host, {
      catchUp: () => this.feed.refresh(),
      go: context.go,
      onChecked: () => this.showFindings(),
      traits: () => traitsOf(this.state),
      toggleFullScreen: () => this.frame.toggleFullScreen(),
    });
    this.stage = new StageView({
      step: (by) => this.step(by),
      unfold: (unfold) => this.unfold(unfold),
      pick: (place) => this.pick(place),
      explain: async (place) =>
        host.live && !this.state.inside
          ? host.ask<string>("hover", { at: this.atPlace(place) }).catch(() => null)
          : null,
    });
    this.notices = new Notices(context);
    this.panes = new Panes(
      context,
      () => this.state,
      (title, own) => this.change({ controls: { ...this.state.controls, [title]: own } }, false),
    );
    this.frame = new Frame({
      header: this.header.element,
      passes: this.list.element,
      stage: [this.stage.toolbar, this.notices.element, this.stage.viewer.element],
      tabs: this.panes.tabs,
      pane: this.panes.element,
      toggleBeside: () => this.change({ beside: !this.state.beside }),
    });
    this.element = this.frame.element;
    this.element.ariaBusy = "true";
    this.element.addEventListener("keydown", (event) => this.onKey(event));
    for (const name of ["stage", "line", "value", "pane"]) host.watch(name, () => this.adopt(name));
  }

  update(): void {
    void this.feed.refresh();
  }

  dispose(): void {
    this.outline = undefined;
    this.stages.close();
    const { feed, header, panes, notices, stage } = this;
    for (const part of [feed, header, panes, notices, stage.viewer]) part.dispose();
  }

  private async receive(outline: Outline | Error): Promise<void> {
    this.element.ariaBusy = "false";
    if (outline instanceof Error) return this.header.complain(outline.message);
    const { outline: before, stages: old } = this;
    if (before && outline.edition !== before.edition) {
      old.close();
      const stages = new Stages(this.host, () => this.arrived());
      const at = await afterEdit(this.state.at, [before.rows, old], [outline.rows, stages]);
      if (!this.outline) return; // it was disposed of meanwhile
      const controls = controlsAfterMove(this.state.controls, outline.panes, true);
      if (at.stage === this.state.at.stage) this.stage.keepScroll();
      [this.stages, this.state] = [stages, { ...this.state, at, inside: null, controls }];
    }
    this.outline = outline;
    this.element.classList.toggle("wb-single", outline.rows.length === 1);
    this.frame.makeRoom(outline.rows.length * 2.2);
    this.header.show(outline);
    this.panes.offer(outline);
    this.state = { ...this.state, at: onRows(this.state.at, outline.rows) };
    outline.rows.forEach(({ unfolds }, row) => {
      const selected = row === this.position.row ? this.state.inside?.pane : undefined;
      const wanted = unfolds.find(({ pane, unasked }) => unasked || pane === selected);
      const isNew = outline.edition !== before?.edition || !before.rows[row]?.unfolds.length;
      if (wanted && isNew) void this.stages.unfold(row, wanted);
    });
    this.drawList();
    this.change({}, !before || outline.edition !== before.edition);
  }

  /** The one way in which the state changes. `reveal` scrolls the selection into sight. */
  private change(changes: Partial<State>, reveal = true): void {
    const { outline, state: before } = this;
    const state = (this.state = { ...before, ...changes });
    if (!outline) return;
    if (!isSame(state.at, before.at)) {
      const isStep = this.host.live && state.at.stage !== before.at.stage;
      const controls = this.host.live ? state.controls : this.firstControls;
      state.controls = controlsAfterMove(controls, outline.panes, isStep);
    }
    const count = outline.rows.filter(hasStage).length;
    this.frame.putBeside(state.beside);
    this.stages.want(Math.min(state.at.stage, count - 1), count);
    this.showStage(reveal);
    if (state.at.stage >= count) return; // it is still on its way
    this.panes.show();
    writeState(this.host, state);
  }

  private get position(): Position {
    const { at, inside } = this.state;
    return { row: at.stage + Number(Boolean(at.failed)), sub: inside?.sub ?? null };
  }

  /** Takes the selection from Python. A line and a value belong to the stage that they were set in. */
  private adopt(changed: string): void {
    const { at, pane } = readState(this.host);
    const [{ stage, line, value }, own] = [at, this.state.at];
    if (changed === "stage" && line === own.line && value === own.value)
      return this.go({ stage, pane });
    this.change({
      at: { stage, line: changed === "value" && line === own.line ? null : line, value },
      inside: null,
      pane: pane ?? (changed === "value" && value ? "Values" : null),
    });
  }

  private go({ stage, line, value, pane }: Go): void {
    const { at, inside } = this.state;
    const moves = stage != null && (stage !== at.stage || inside || at.failed);
    const next = { ...this.state, ...(moves && this.movedTo({ row: stage, sub: null })) };
    if (line != null || value != null)
      next.at = { stage: next.at.stage, line: line || null, value: value ?? null };
    this.change(pane == null ? next : { ...next, pane: pane || null });
  }

  /** Any verdict but `same` needs its reasons, which take no pane away from the user. */
  private showFindings(): void {
    const report = this.outline?.report;
    if (report && report.verdict !== "same")
      this.go({ stage: report.firstBad, pane: this.state.pane ?? "Verdict" });
  }

  private movedTo({ row, sub }: Position): Pick<State, "at" | "inside"> {
    const failed = this.outline?.rows[row]?.state === "failed";
    const stage = row - Number(failed);
    const pane = this.stages.unfolded.get(row)?.pane;
    const inside = sub === null || pane === undefined ? null : { sub, pane };
    const kept = inside ? { line: null, value: null } : carried(this.state.at, stage, this.stages);
    return { at: failed ? { stage, ...kept, failed } : { stage, ...kept }, inside };
  }

  private choose(position: Position): void {
    this.change(this.movedTo(position));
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
    return { ...this.state.at, line, column, word: token?.text ?? null, value };
  }

  private async pick(place: Place): Promise<void> {
    if (this.state.inside) return;
    const at = this.atPlace(place);
    this.change({ at });
    const pane = await this.panes.claimant(at);
    if (pane && at === this.state.at) this.go({ pane });
  }

  private light(owner: object, lit: Lit | null): void {
    if (lit) this.lights.set(owner, lit);
    else this.lights.delete(owner);
    const { at, inside } = this.state;
    this.drawList();
    this.stage.emphasize(this.emphasis(), (lit?.reveal && !inside && lit.lines[at.stage]) || []);
  }

  private emphasis(): Emphasis {
    const { stage, line, value } = this.state.at;
    const lit = new Map<number, Tone>();
    for (const { lines, tone } of this.state.inside ? [] : this.lights.values()) {
      for (const line of lines[stage] ?? []) lit.set(line, tone);
    }
    for (const line of this.substage?.lit ?? []) lit.set(line, "plain");
    const lines = this.stages.at({ row: stage, sub: null })?.lines ?? [];
    return { lit, line: line ?? (value ? firstLineWith(lines, value) : null), value };
  }

  private get substage() {
    const { row, sub } = this.position;
    return this.stages.unfolded.get(row)?.steps?.[sub ?? -1];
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

  private showStage(reveal: boolean): void {
    const { position, substage, stages } = this;
    const { at } = this.state;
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
    const error = stages.errors.get(at.stage) ?? (revision ? undefined : stages.halt);
    const isTold = this.state.pane === "Verdict" && position.row === this.outline?.report?.firstBad;
    this.notices.show(isTold ? { ...pass, verdict: undefined } : pass, substage, error);
    this.stage.viewer.element.ariaBusy = String(!revision && !error && pass.state !== "not run");
    const plain = Boolean(at.failed) && !substage;
    const emphasis = this.emphasis();
    if (this.stage.isShowing(revision, plain)) {
      return this.stage.emphasize(emphasis, reveal && emphasis.line ? [emphasis.line] : []);
    }
    this.stage.show(revision, emphasis, plain);
    const lines = (revision?.lines.length ?? 0) + (revision?.removed ?? 0);
    this.frame.makeRoom(lines + this.notices.linesWanted);
  }

  private onKey(event: KeyboardEvent): void {
    const target = event.target as HTMLElement;
    const isTyping = target.closest("input, select, .wb-pipeline, .wb-pane, .wb-notices");
    const isModified = event.ctrlKey || event.metaKey || event.altKey || event.shiftKey;
    if (isTyping || isModified || event.defaultPrevented) return;
    const down = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    const by = down ?? { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    const { revision, viewer } = this.stage;
    if (down && revision && target.closest(".wb-ir") && !this.state.inside) {
      const from = this.state.at.line ?? viewer.topLine() - down;
      const line = clamp(from + down, 1, revision.lines.length);
      this.change({ at: this.atPlace(placeOnLine(revision.lines, line)) });
    } else if (by) this.step(by);
    else if (event.key === "n" || event.key === "p")
      viewer.scrollToChange(event.key === "n" ? 1 : -1);
    else return;
    event.preventDefault();
    event.stopPropagation();
  }
}
