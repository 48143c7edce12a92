/** Where each cell of an array of any rank lies: two axes are rows and columns, the rest panels. */

import { clamp } from "../dom";
import { type GridData, indexOf, printsCategories } from "./data";

export const FONT = 11;
export const SMALLEST_FONT = 7.5;
export const CHARACTER_WIDTH = 0.63;
const CELL_HEIGHT = 20;
const AXIS_NAME = 18;

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

/** The part of one panel that is in sight. */
export interface Panel {
  number: number;
  /** The flat index of its first cell. */
  origin: number;
  x: number;
  y: number;
  clip: Box;
  rows: [first: number, end: number];
  columns: [first: number, end: number];
}

export class Geometry {
  readonly rows: number;
  readonly columns: number;
  readonly rowStride: number;
  readonly columnStride: number;
  readonly panelAxes: number[];
  readonly panelCount: number;
  /** Whether it is one long axis, folded into rows. */
  readonly wrapped: boolean;
  /** Whether only the top panels number their columns, which leaves flat panels more room. */
  readonly sharesTicks: boolean;
  readonly gapX: number;
  readonly gapY: number;
  width = 0;
  height = 0;
  across = 1;
  cellWidth = 1;
  cellHeight = 1;
  /** How far it is scrolled. */
  panX = 0;
  panY = 0;
  private fittedHeight = 1;
  private readonly strides: number[];

  constructor(
    readonly shape: number[],
    origin: number[],
    readonly rowAxis: number,
    readonly columnAxis: number,
  ) {
    this.strides = shape.map((_, axis) => product(shape.slice(axis + 1)));
    this.wrapped = shape.length === 1 && shape[0] > 32;
    const wrapAt = Math.max(32, 2 ** Math.ceil(Math.log2(shape[0]) / 2));
    this.columns = this.wrapped ? wrapAt : (shape[columnAxis] ?? 1);
    this.rows = this.wrapped ? Math.ceil(shape[0] / wrapAt) : (shape[rowAxis] ?? 1);
    this.rowStride = this.wrapped ? wrapAt : (this.strides[rowAxis] ?? 0);
    this.columnStride = this.strides[columnAxis] ?? 0;
    this.panelAxes = [...shape.keys()].filter((axis) => axis !== rowAxis && axis !== columnAxis);
    this.panelCount = product(this.panelShape);
    this.gapX =
      String(Math.max(0, ...origin) + (this.wrapped ? shape[0] : this.rows)).length * 6 + 12;
    this.sharesTicks = this.panelCount > 2 && this.rows <= 8;
    this.gapY = this.sharesTicks ? 20 : this.top - AXIS_NAME;
  }

  get panelShape(): number[] {
    return this.panelAxes.map((axis) => this.shape[axis]);
  }

  /** The corner of the first panel when nothing is scrolled; cells are never drawn before it. */
  get left(): number {
    return AXIS_NAME + this.gapX;
  }

  get top(): number {
    return AXIS_NAME + (this.panelAxes.length ? 34 : 16);
  }

  get isZoomed(): boolean {
    return this.cellHeight !== this.fittedHeight;
  }

  /** A very thin array keeps a visible thickness. */
  private get thinnestColumn(): number {
    return Math.min(14, 28 / this.columns);
  }

  private get pitchX(): number {
    return this.columns * this.cellWidth + this.gapX;
  }

  private get pitchY(): number {
    return this.rows * this.cellHeight + this.gapY;
  }

  get contentWidth(): number {
    return AXIS_NAME + this.across * this.pitchX + 2;
  }

  get contentHeight(): number {
    return this.top - this.gapY + Math.ceil(this.panelCount / this.across) * this.pitchY + 2;
  }

  /** Shows it all, with the numbers if they can be read in under thrice the height asked for. */
  fit(grid: GridData, width: number): void {
    const wide = Math.max(CELL_HEIGHT, grid.labelWidth * FONT * CHARACTER_WIDTH + 5);
    const attempts: [number, number, number][] = [
      [wide, grid.height, 0.78],
      [wide, (printsCategories(grid) ? 1 : 2.7) * grid.height, 0.7],
      [CELL_HEIGHT, grid.height, 0],
    ];
    for (const [cellWidth, height, leastZoom] of attempts) {
      let zoom = -Infinity;
      for (let across = 1; across <= Math.min(this.panelCount, width / 70 + 1); across++) {
        const down = Math.min(
          Math.ceil(this.panelCount / across),
          Math.ceil(height / (this.gapY + 16)),
        );
        const candidate = Math.min(
          1.1,
          ((width - AXIS_NAME - 2) / across - this.gapX) / (this.columns * cellWidth),
          ((height - this.top + this.gapY) / down - this.gapY) / (this.rows * CELL_HEIGHT),
        );
        const isEven = this.panelCount % across === 0 || across * down < this.panelCount;
        // Once cells have their full size, more panels in a row are better than larger cells.
        const isBest = candidate * (isEven ? 1 : 0.9) >= Math.min(zoom, 1);
        if (isBest) [zoom, this.across] = [candidate, across];
      }
      this.cellWidth = Math.max(cellWidth * zoom, this.thinnestColumn);
      this.cellHeight = Math.max(CELL_HEIGHT * zoom, Math.min(14, 14 / this.rows));
      [this.width, this.height] = [width, Math.ceil(Math.min(this.contentHeight, height + 4))];
      if (zoom >= leastZoom && this.contentHeight <= this.height) break;
    }
    this.stretchForNames(grid);
    this.fittedHeight = this.cellHeight;
    this.panX = this.panY = 0;
  }

  /** Wide, flat blocks of one category get taller cells, if that lets their names show. */
  private stretchForNames(grid: GridData): void {
    const [down, across] = [this.rowAxis, this.columnAxis].map((axis) => grid.edges[axis]?.length);
    if (!printsCategories(grid) || !down) return;
    const stretch = (FONT * down) / (this.rows * this.cellHeight);
    const isWide =
      this.columns * this.cellWidth > across * (grid.labelWidth + 1) * FONT * CHARACTER_WIDTH;
    const height =
      this.contentHeight +
      (stretch - 1) * this.rows * this.cellHeight * Math.ceil(this.panelCount / this.across);
    if (stretch <= 1 || !isWide || height > 1.7 * grid.height) return;
    this.cellHeight *= stretch;
    this.height = Math.ceil(height);
  }

  /** Not past the end, unless a zoom that kept its point still has put it there. */
  pan(dx: number, dy: number): void {
    this.panX = clamp(this.panX + dx, 0, Math.max(0, this.panX, this.contentWidth - this.width));
    this.panY = clamp(this.panY + dy, 0, Math.max(0, this.panY, this.contentHeight - this.height));
  }

  /** Zooms about a point, and widens the cells once their numbers could fit. False if at the end. */
  zoom(grid: GridData, factor: number, x: number, y: number): boolean {
    if (this.cellHeight * factor <= this.fittedHeight) return false;
    const [alongX, alongY] = [x - this.left + this.panX, y - this.top + this.panY];
    // The point as whole panels and then cells, since the gaps between panels do not grow.
    const across = clamp(Math.floor(alongX / this.pitchX), 0, this.across - 1);
    const down = Math.max(0, Math.floor(alongY / this.pitchY));
    const column = Math.min(this.columns, (alongX - across * this.pitchX) / this.cellWidth);
    const row = Math.min(this.rows, (alongY - down * this.pitchY) / this.cellHeight);
    this.cellHeight = clamp(this.cellHeight * factor, this.fittedHeight, 40);
    const aspect = Math.max(1, (grid.labelWidth * FONT * CHARACTER_WIDTH + 5) / CELL_HEIGHT);
    const least = this.cellHeight >= 11 ? this.cellHeight * aspect : 0;
    const most = Math.max(this.cellHeight * aspect, this.thinnestColumn);
    this.cellWidth = clamp(this.cellWidth * factor, Math.max(least, this.thinnestColumn), most);
    this.height = Math.max(this.height, Math.ceil(Math.min(this.contentHeight, grid.height)));
    this.panX = across * this.pitchX + column * this.cellWidth + this.left - x;
    this.panY = down * this.pitchY + row * this.cellHeight + this.top - y;
    if (factor < 1) {
      this.panX = Math.min(this.panX, this.contentWidth - this.width);
      this.panY = Math.min(this.panY, this.contentHeight - this.height);
    }
    this.pan(0, 0);
    return true;
  }

  /** Takes on the zoom and position of another grid of this shape. */
  follow(other: Geometry): void {
    const { cellWidth, cellHeight, across, height, panX, panY } = other;
    Object.assign(this, { cellWidth, cellHeight, across, height, panX, panY });
  }

  *visiblePanels(): Generator<Panel> {
    const span = (start: number, low: number, high: number, size: number, count: number) =>
      [Math.floor((low - start) / size), Math.min(count, Math.ceil((high - start) / size))] as [
        number,
        number,
      ];
    for (let down = Math.floor(this.panY / this.pitchY); ; down++) {
      for (let across = 0; across < this.across; across++) {
        const number = down * this.across + across;
        const [x, y] = this.cornerOf(number);
        if (number >= this.panelCount || y >= this.height) return;
        const [left, top] = [Math.max(x, this.left), Math.max(y, this.top)];
        const right = Math.min(x + this.columns * this.cellWidth, this.width);
        const bottom = Math.min(y + this.rows * this.cellHeight, this.height);
        if (right <= left || bottom <= top) continue;
        yield {
          ...{ number, x, y, origin: this.originOf(number) },
          clip: { x: left, y: top, width: right - left, height: bottom - top },
          rows: span(y, top, bottom, this.cellHeight, this.rows),
          columns: span(x, left, right, this.cellWidth, this.columns),
        };
      }
    }
  }

  cellAt(x: number, y: number): number | null {
    for (const panel of this.visiblePanels()) {
      const { clip } = panel;
      if (x < clip.x || y < clip.y || x >= clip.x + clip.width || y >= clip.y + clip.height)
        continue;
      const row = Math.floor((y - panel.y) / this.cellHeight);
      const column = Math.floor((x - panel.x) / this.cellWidth);
      const cell = panel.origin + row * this.rowStride + column * this.columnStride;
      return cell < product(this.shape) ? cell : null;
    }
    return null;
  }

  boxOf(cell: number): Box {
    const [number, row, column] = this.placeOf(cell);
    const [x, y] = this.cornerOf(number);
    const [width, height] = [this.cellWidth, this.cellHeight];
    return { x: x + column * width, y: y + row * height, width, height };
  }

  /** The cell that an arrow key leads to; past a panel's edge, in the next panel. */
  neighbour(cell: number, down: number, right: number): number {
    const [number, row, column] = this.placeOf(cell);
    const next =
      number +
      Math.floor((column + right) / this.columns) +
      Math.floor((row + down) / this.rows) * this.across;
    if (next < 0 || next >= this.panelCount) return cell;
    const found =
      this.originOf(next) +
      ((row + down + this.rows) % this.rows) * this.rowStride +
      ((column + right + this.columns) % this.columns) * this.columnStride;
    return found < product(this.shape) ? found : cell;
  }

  reveal(cell: number): void {
    const { x, y, width, height } = this.boxOf(cell);
    this.pan(
      x - clamp(x, this.left, this.width - width - 2),
      y - clamp(y, this.top, this.height - height - 2),
    );
  }

  private placeOf(cell: number): [panel: number, row: number, column: number] {
    if (this.wrapped) return [0, Math.floor(cell / this.columns), cell % this.columns];
    const index = indexOf(this.shape, cell);
    const panel = this.panelAxes.reduce(
      (number, axis) => number * this.shape[axis] + index[axis],
      0,
    );
    return [panel, index[this.rowAxis] ?? 0, index[this.columnAxis] ?? 0];
  }

  private originOf(panel: number): number {
    const index = indexOf(this.panelShape, panel);
    return this.panelAxes.reduce((sum, axis, place) => sum + index[place] * this.strides[axis], 0);
  }

  private cornerOf(panel: number): [number, number] {
    return [
      this.left + (panel % this.across) * this.pitchX - this.panX,
      this.top + Math.floor(panel / this.across) * this.pitchY - this.panY,
    ];
  }
}

function product(sizes: number[]): number {
  return sizes.reduce((total, size) => total * size, 1);
}
