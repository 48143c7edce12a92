/** A grid on screen: its tools, and what the pointer and the keys do to it and to those linked. */

import { button, clamp, fill, h, onDrag, onZoom } from "../dom";
import type { Context, Host, Shown } from "../front";
import { isDark, watchTheme } from "../theme";
import { categoryOf, describe, flagsOf, type GridData, indexOf, type SentGrid } from "./data";
import { saveGrid } from "./export";
import { Geometry } from "./geometry";
import { legendOf } from "./legend";
import { DARK, LIGHT, Painter, type Scene } from "./paint";
import { CanvasPen } from "./pens";
import { RemoteNumbers } from "./remote";

const ARROWS: Record<string, [number, number]> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};
const MOST_MEMBER_BUTTONS = 48;
const READABLE_HEIGHT = 18;
const figuresByHost = new WeakMap<Host, Set<GridFigure>>();

export class GridFigure implements Shown<SentGrid> {
  readonly element: HTMLElement;
  private grid!: GridData;
  private geometry = new Geometry([], [], -2, -1);
  private hovered: number | null = null;
  private picked: number | null = null;
  /** The subgroup or lane whose cells are lit. */
  private member: number | null = null;
  private frame = 0;
  private readonly canvas = h("canvas", { tabIndex: 0, role: "img" });
  private readonly title = h("span", "wb-title");
  private readonly axes = h("span", "wb-axes");
  private readonly tip = h("div", { className: "wb-tip", hidden: true });
  private readonly status = h("div", { className: "wb-status", role: "status" });
  private readonly figures: Set<GridFigure>;
  private readonly resizes = new ResizeObserver(() => this.resize());
  private readonly stopWatchingTheme = watchTheme(() => this.repaint());

  constructor(private context: Context) {
    this.figures = (figuresByHost.get(context.host) ?? new Set()).add(this);
    figuresByHost.set(context.host, this.figures);
    const tools = h(
      "span",
      "wb-tools",
      button("−", "Zoom out", () => this.zoom(1 / 1.6)),
      button("+", "Zoom in (Ctrl and the wheel); drag to move", () => this.zoom(1.6)),
      button("123", "Zoom in until the numbers show", () => this.zoomToNumbers()),
      button("Fit", "Show it all", () => this.refit()),
      button("SVG", "Save as SVG", () => saveGrid(this.scene(), "svg")),
      button("PNG", "Save as PNG", () => saveGrid(this.scene(), "png")),
    );
    const caption = h("figcaption", {}, this.title, this.axes);
    const port = h("div", "wb-port", this.canvas, tools, this.tip);
    this.element = h("figure", "wb-figure wb-grid", caption, port, this.status);
    this.resizes.observe(this.element);
    this.listen();
  }

  update(sent: SentGrid): void {
    const before = this.grid as GridData | undefined;
    const grid = (this.grid = this.withNumbers(sent));
    this.title.textContent = grid.title;
    this.canvas.ariaLabel = `${grid.title}: ${grid.shape.join("×") || "one"} cells. Arrow keys move, Enter picks.`;
    if (String([before?.shape, before?.origin]) !== String([grid.shape, grid.origin])) {
      this.hovered = this.picked = this.member = null;
      this.geometry = new Geometry(grid.shape, grid.origin, ...grid.plane);
    }
    if (before?.memberName !== grid.memberName || !grid.name) this.picked = this.member = null;
    // A grid takes the room that its cells need, so that small ones sit side by side.
    const natural = new Geometry(grid.shape, grid.origin, ...grid.plane);
    natural.fit(grid, 1400);
    const needed = natural.contentWidth * 0.8;
    this.element.style.setProperty("--natural", `${needed > 620 ? 420 : Math.max(255, needed)}px`);
    if (!this.geometry.width || !this.geometry.isZoomed) this.geometry.width = 0;
    this.showAxes();
    this.showStatus();
    this.resize();
    this.repaint();
  }

  dispose(): void {
    this.figures.delete(this);
    this.resizes.disconnect();
    this.stopWatchingTheme();
    cancelAnimationFrame(this.frame);
  }

  private withNumbers({ numbers, ...rest }: SentGrid): GridData {
    if (!("remote" in numbers)) return { ...rest, numbers };
    const remote = new RemoteNumbers(this.context.host, numbers, () => {
      this.showTip();
      this.showStatus();
      this.repaint();
    });
    return { ...rest, numbers: remote.numbers, remote };
  }

  private get linked(): GridFigure[] {
    const { link } = this.grid;
    return [...this.figures].filter(
      (other) => other === this || (link && other.grid.link === link),
    );
  }

  private get twins(): GridFigure[] {
    return this.linked.filter((other) => String(other.grid.shape) === String(this.grid.shape));
  }

  private listen(): void {
    const { canvas } = this;
    const cellUnder = (event: MouseEvent) => this.geometry.cellAt(event.offsetX, event.offsetY);
    canvas.onpointermove = (event) => this.hover(event.buttons ? null : cellUnder(event));
    canvas.onpointerleave = canvas.onblur = () => this.hover(null);
    onDrag(
      canvas,
      (dx, dy) => this.move(() => this.geometry.pan(-dx, -dy)),
      (event) => this.pick(cellUnder(event)),
    );
    onZoom(canvas, (factor, event) => this.zoom(factor, event.offsetX, event.offsetY));
    canvas.onkeydown = (event) => {
      const from = this.hovered ?? this.picked;
      if (event.key in ARROWS && this.grid.shades.length) {
        const cell = from === null ? 0 : this.geometry.neighbour(from, ...ARROWS[event.key]);
        this.move(() => this.geometry.reveal(cell));
        this.hover(cell);
      } else if (event.key === "Enter" || event.key === " ") this.pick(from);
      else if (event.key === "Escape") this.pick(null);
      else if (event.key === "+" || event.key === "=") this.zoom(1.6);
      else if (event.key === "-") this.zoom(1 / 1.6);
      else if (event.key === "0") this.refit();
      else return;
      event.preventDefault();
      event.stopPropagation();
    };
  }

  private resize(): void {
    const width = this.element.clientWidth;
    if (!width || width === this.geometry.width) return;
    if (this.geometry.width && this.geometry.isZoomed) this.geometry.width = width;
    else this.geometry.fit(this.grid, width);
    this.repaint();
  }

  private refit(): void {
    for (const twin of this.twins) {
      twin.geometry.fit(twin.grid, twin.element.clientWidth);
      twin.repaint();
    }
  }

  private zoom(factor: number, x = this.geometry.width / 2, y = this.geometry.height / 2): void {
    if (this.geometry.zoom(this.grid, factor, x, y)) this.move(() => undefined);
    else this.refit();
  }

  private zoomToNumbers(): void {
    const { geometry } = this;
    const cell = this.picked ?? this.firstMarked();
    const { x, y } = geometry.boxOf(cell);
    this.zoom(Math.max(1.01, READABLE_HEIGHT / geometry.cellHeight), x, y);
    this.move(() => geometry.reveal(cell));
  }

  private firstMarked(): number {
    const { grid } = this;
    const firstColoured = () => Math.max(0, grid.shades.findIndex(Boolean));
    return grid.marks.find(({ cells }) => cells.length)?.cells[0] ?? firstColoured();
  }

  private move(change: () => void): void {
    change();
    const { isZoomed, panX, panY } = this.geometry;
    for (const twin of this.twins) {
      if (isZoomed || panX || panY || twin.geometry.panY) twin.geometry.follow(this.geometry);
      twin.repaint();
    }
  }

  private hover(cell: number | null): void {
    if (cell === this.hovered) return;
    for (const twin of this.twins) {
      twin.hovered = cell;
      twin.showTip();
      twin.repaint();
    }
  }

  private showTip(): void {
    const { tip, geometry, hovered } = this;
    tip.hidden = hovered === null;
    if (hovered === null) return;
    const { x, y, width } = geometry.boxOf(hovered);
    tip.textContent = describe(this.grid, hovered);
    const left = clamp(x + width / 2 - tip.offsetWidth / 2, 0, geometry.width - tip.offsetWidth);
    const top = clamp(y, 0, geometry.height) - tip.offsetHeight - 6;
    Object.assign(tip.style, { left: `${left}px`, top: `${top}px` });
  }

  private pick(clicked: number | null): void {
    const cell = clicked === this.picked ? null : clicked;
    const isNews = cell !== this.picked;
    for (const other of this.linked) other.picked = this.twins.includes(other) ? cell : null;
    this.light(
      cell === null ? null : (this.grid.members?.[categoryOf(this.grid, cell)]?.[0] ?? null),
    );
    const { name, shape } = this.grid;
    if (name && isNews) this.context.control(name, cell === null ? null : indexOf(shape, cell));
  }

  private light(member: number | null): void {
    for (const other of this.linked) {
      other.member = member;
      other.showStatus();
      other.repaint();
    }
  }

  private showStatus(): void {
    const { grid, picked, member } = this;
    const sharers = picked === null ? [] : (grid.members?.[categoryOf(grid, picked)] ?? []);
    const buttons = sharers.slice(0, sharers.length > 1 ? MOST_MEMBER_BUTTONS : 0).map((sharer) => {
      const choice = button(String(sharer), `Light up ${grid.memberName} ${sharer}`, () =>
        this.light(sharer),
      );
      return Object.assign(choice, { ariaPressed: String(sharer === member) });
    });
    const invitation = grid.members
      ? `Click a cell to light up all that its ${grid.memberName} holds.`
      : "";
    fill(
      this.status,
      picked !== null ? describe(grid, picked) : member === null && invitation,
      member !== null && grid.members && h("b", {}, `Lit: ${grid.memberName} ${member}`),
      buttons.length > 0 && h("span", "wb-segments", ...buttons),
    );
  }

  private showAxes(): void {
    const { axes, shape } = this.grid;
    const picker = (label: string, chosen: number, choose: (axis: number) => void) => {
      const options = axes.map((name, axis) => new Option(`${name} (${shape[axis]})`));
      const select = h("select", { ariaLabel: `Axis of the ${label}` }, ...options);
      select.selectedIndex = chosen;
      select.onchange = () => choose(select.selectedIndex);
      return h("label", "wb-control", label, select);
    };
    const hasChoice = shape.length > 2 && shape.filter((size) => size > 1).length > 1;
    const { rowAxis: rows, columnAxis: columns } = this.geometry;
    fill(
      this.axes,
      hasChoice &&
        picker("rows", rows, (axis) => this.turn(axis, axis === columns ? rows : columns, 0)),
      hasChoice &&
        picker("columns", columns, (axis) => this.turn(axis === rows ? columns : rows, axis, 1)),
    );
  }

  private turn(rowAxis: number, columnAxis: number, focused: number): void {
    for (const twin of this.twins) {
      twin.geometry = new Geometry(twin.grid.shape, twin.grid.origin, rowAxis, columnAxis);
      twin.showAxes();
      twin.resize();
    }
    this.axes.querySelectorAll("select")[focused].focus();
  }

  private litCells(): Scene["isLit"] {
    const { grid, member, picked } = this;
    const spots = grid.marks
      .filter((mark) => mark.style === "spot")
      .map((mark) => flagsOf(grid, mark));
    const isSpotted = (cell: number) => !spots.length || spots.some((flags) => flags[cell]);
    if (grid.members && member !== null) {
      const holds = grid.members.map((members) => members.includes(member));
      return (cell) => holds[categoryOf(grid, cell)] && isSpotted(cell);
    }
    if (spots.length) return isSpotted;
    const category = picked === null ? -1 : categoryOf(grid, picked);
    return category < 0 ? null : (cell) => categoryOf(grid, cell) === category;
  }

  private scene(): Scene {
    const { grid, geometry, hovered, picked } = this;
    const colours = isDark() ? DARK : LIGHT;
    return { grid, geometry, colours, isLit: this.litCells(), ringed: [picked, hovered] };
  }

  private repaint(): void {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      const { canvas, geometry } = this;
      if (!geometry.width) return;
      const scene = this.scene();
      const [legendHeight, drawLegend] = legendOf(scene);
      const height = geometry.height + legendHeight;
      const pen = new CanvasPen(canvas, geometry.width, height, devicePixelRatio);
      Object.assign(canvas.style, { width: `${geometry.width}px`, height: `${height}px` });
      new Painter(pen, scene).paint();
      drawLegend(pen);
      const toolsEnd = Math.min(Math.max(geometry.contentWidth, 340), geometry.width);
      this.element.style.setProperty("--tools-right", `${geometry.width - toolsEnd}px`);
      canvas.dataset.painted = "true";
    });
  }
}
