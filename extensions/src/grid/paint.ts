/** Draws the part of a grid that is in sight. Its cost follows the pixels, not the array's size. */

import { drawAxes, drawTicks } from "./axes";
import {
  categoryOf,
  flagsOf,
  type GridData,
  labelOf,
  type Mark,
  type MarkStyle,
  printsCategories,
} from "./data";
import {
  type Box,
  CHARACTER_WIDTH,
  FONT,
  type Geometry,
  type Panel,
  SMALLEST_FONT,
} from "./geometry";
import { cellsUnderPixels, patternOf } from "./pattern";
import { outline, type Pen } from "./pens";

export const LIGHT = {
  paper: "#ffffff",
  ink: "#1f2328",
  muted: "#656d76",
  blank: "#f1f3f5",
  accent: "#d1006f",
};
export const DARK = {
  paper: "#15171a",
  ink: "#e6e8eb",
  muted: "#9aa3ad",
  blank: "#2b2f35",
  accent: "#ff5fb0",
};
export type Colours = typeof LIGHT;

export interface Scene {
  grid: GridData;
  geometry: Geometry;
  colours: Colours;
  /** Which cells keep their colour while the others are dimmed; null if all do. */
  isLit: ((cell: number) => boolean) | null;
  /** The cells to ring: the one under the pointer and the one that was clicked. */
  ringed: (number | null)[];
}

const MOST_BLOCKS = 12_000;
const [ON_LIGHT, ON_DARK] = ["#111111", "#ffffff"];

function channels(colour: string): number[] {
  return [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
}

function packed([red, green, blue]: number[]): number {
  return (255 << 24) | (blue << 16) | (green << 8) | red;
}

function inset({ x, y, width, height }: Box, by: number): Box {
  return { x: x + by, y: y + by, width: width - 2 * by, height: height - 2 * by };
}

export function drawMark(pen: Pen, style: MarkStyle, boxes: Box[], ink: string): void {
  const ends = boxes.flatMap(({ x, y, width, height }) => {
    // A diagonal leaves a gap for the number of a cell that is large enough to have one.
    const gapped = width > 13 && height > 13;
    const [across, down] = gapped ? [0.3 * height, 0.3 * height] : [width / 2, height / 2];
    const stroke = (right: number, low: number) => {
      const [fromX, fromY] = [x + right * width, y + low * height];
      return [fromX, fromY, fromX + (1 - 2 * right) * across, fromY + (1 - 2 * low) * down];
    };
    const rising = [...stroke(0, 1), ...stroke(1, 0)];
    if (style === "hatch") return rising;
    if (style === "cross") return [...rising, ...stroke(0, 0), ...stroke(1, 1)];
    if (style === "dot") return [x + 3, y + 3, x + 4, y + 3];
    return outline(inset({ x, y, width, height }, 1));
  });
  pen.lines(ends, ink, { dot: 3, outline: 2, spot: 1, hatch: 1.3, cross: 1.5 }[style]);
}

export class Painter {
  private readonly grid: GridData;
  private readonly geometry: Geometry;
  private readonly bright: Uint32Array;
  private readonly dimmed: Uint32Array;
  private readonly inks: string[];

  constructor(
    private pen: Pen,
    private scene: Scene,
  ) {
    ({ grid: this.grid, geometry: this.geometry } = scene);
    const palette = [scene.colours.blank, ...scene.grid.palette.slice(1)].map(channels);
    const paper = channels(scene.colours.paper);
    this.bright = Uint32Array.from(palette, packed);
    this.dimmed = Uint32Array.from(palette, (colour) =>
      packed(colour.map((channel, at) => channel * 0.2 + paper[at] * 0.8)),
    );
    this.inks = palette.map(([r, g, b]) =>
      0.299 * r + 0.587 * g + 0.114 * b > 128 ? ON_LIGHT : ON_DARK,
    );
  }

  paint(): void {
    const { pen, geometry } = this;
    const { ink, paper } = this.scene.colours;
    for (const panel of geometry.visiblePanels()) {
      pen.clipped(panel.clip, () => {
        this.fills(panel);
        this.rules(panel);
        this.blocks(panel);
        this.cells(panel);
        this.patterns(panel);
      });
      drawTicks(pen, this.scene, panel);
    }
    const { left, top, width, height } = geometry;
    pen.clipped({ x: left - 3, y: top - 3, width, height: height - top + 3 }, () => {
      this.smallMarks();
      const rings = this.scene.ringed.flatMap((cell) =>
        cell === null ? [] : outline(this.visibleBox(cell)),
      );
      pen.lines(rings, paper, 5);
      pen.lines(rings, ink, 2);
    });
    drawAxes(pen, this.scene);
  }

  private get hasRoomForMarks(): boolean {
    return this.smallestSide >= 7;
  }

  /** One pixel for each cell, or for each few cells once they are smaller than a pixel. */
  private fills({ origin, x, y, rows, columns }: Panel): void {
    const { cellWidth, cellHeight, rowStride, columnStride } = this.geometry;
    const { shades } = this.grid;
    const { bright, dimmed, scene: { isLit } } = this; // prettier-ignore
    // Odd steps, or a pattern that repeats every power of two would show as one colour.
    const [stepX, stepY] = [cellWidth, cellHeight].map((size) =>
      size >= 1 ? 1 : Math.floor(1 / size) | 1,
    );
    const [left, top] = [columns[0] - (columns[0] % stepX), rows[0] - (rows[0] % stepY)];
    const [across, down] = [
      Math.ceil((columns[1] - left) / stepX),
      Math.ceil((rows[1] - top) / stepY),
    ];
    if (across < 1 || down < 1) return;
    const image = new ImageData(across, down);
    const pixels = new Uint32Array(image.data.buffer);
    for (let row = 0, at = 0; row < down; row++) {
      let cell = origin + (top + row * stepY) * rowStride + left * columnStride;
      for (let column = 0; column < across && cell < shades.length; column++, at++) {
        pixels[at] = (!isLit || isLit(cell) ? bright : dimmed)[shades[cell]];
        cell += stepX * columnStride;
      }
    }
    const [width, height] = [across * stepX * cellWidth, down * stepY * cellHeight];
    this.pen.pixels(image, { x: x + left * cellWidth, y: y + top * cellHeight, width, height });
  }

  private rules({ x, y, clip, rows, columns }: Panel): void {
    if (!this.hasRoomForMarks) return;
    const { cellWidth, cellHeight } = this.geometry;
    const ends = [];
    for (let row = rows[0] + 1; row < rows[1]; row++) {
      ends.push(clip.x, y + row * cellHeight, clip.x + clip.width, y + row * cellHeight);
    }
    for (let column = columns[0] + 1; column < columns[1]; column++) {
      ends.push(x + column * cellWidth, clip.y, x + column * cellWidth, clip.y + clip.height);
    }
    // Faint where a label may lie across them.
    const alpha = this.fontFor(cellWidth, cellHeight) ? "66" : "30";
    this.pen.lines(ends, this.scene.colours.paper + alpha);
  }

  /** Borders between categories, and a label in each block of them where cells are too small. */
  private blocks(panel: Panel): void {
    const { grid, geometry } = this;
    if (!grid.edges.length) return;
    const { cellWidth, cellHeight, rowStride, columnStride } = geometry;
    const cuts = (edges: Uint32Array | undefined, [first, end]: [number, number]) => [
      first,
      ...(edges ?? []).filter((edge) => edge > first && edge < end),
      end,
    ];
    const [rowEdges, columnEdges] = this.planeEdges();
    const [rows, columns] = [cuts(rowEdges, panel.rows), cuts(columnEdges, panel.columns)];
    const area = panel.clip.width * panel.clip.height;
    if ((rows.length - 1) * (columns.length - 1) > Math.min(MOST_BLOCKS, area / 30)) return;
    const labelled = printsCategories(grid) && !this.fontFor(cellWidth, cellHeight);
    const ends = [];
    for (let row = 0; row < rows.length - 1; row++) {
      for (let column = 0; column < columns.length - 1; column++) {
        const cell = panel.origin + rows[row] * rowStride + columns[column] * columnStride;
        if (cell >= grid.shades.length) break;
        const [x, y] = [panel.x + columns[column] * cellWidth, panel.y + rows[row] * cellHeight];
        const width = (columns[column + 1] - columns[column]) * cellWidth;
        const height = (rows[row + 1] - rows[row]) * cellHeight;
        const category = categoryOf(grid, cell);
        if (column && categoryOf(grid, cell - columnStride) !== category)
          ends.push(x, y, x, y + height);
        if (row && categoryOf(grid, cell - rowStride) !== category) ends.push(x, y, x + width, y);
        if (labelled) this.label(cell, { x, y, width, height });
      }
    }
    this.pen.lines(ends, "#30343ab0");
  }

  /** One long axis that is folded into rows is cut at every row. */
  private planeEdges(): (Uint32Array | undefined)[] {
    const { edges } = this.grid;
    const { wrapped, rows, columns, rowAxis, columnAxis } = this.geometry;
    if (!wrapped) return [edges[rowAxis], edges[columnAxis]];
    const all = (count: number) => Uint32Array.from({ length: count }, (_, at) => at);
    if (edges[0].length > MOST_BLOCKS) return [all(rows), all(columns)];
    return [all(rows), Uint32Array.from(new Set(edges[0].map((edge) => edge % columns))).sort()];
  }

  private cells({ origin, x, y, rows, columns }: Panel): void {
    if (!this.hasRoomForMarks) return;
    const { grid } = this;
    const { cellWidth: width, cellHeight: height, rowStride, columnStride } = this.geometry;
    const marks = grid.marks.filter((mark) => mark.style !== "spot");
    for (let row = rows[0]; row < rows[1]; row++) {
      for (let column = columns[0]; column < columns[1]; column++) {
        const cell = origin + row * rowStride + column * columnStride;
        if (cell >= grid.shades.length) return;
        const box = { x: x + column * width, y: y + row * height, width, height };
        this.label(cell, box);
        for (const mark of marks) {
          if (flagsOf(grid, mark)[cell]) this.mark(cell, mark.style, box);
        }
      }
    }
  }

  /** A black or white outline would pass for a gap between cells, in one theme or the other. */
  private mark(cell: number, style: MarkStyle, box: Box): void {
    const { pen, scene } = this;
    if (style !== "outline") return drawMark(pen, style, [box], this.inkOf(cell));
    if (this.inkOf(cell) === ON_DARK) pen.lines(outline(inset(box, 2.5)), ON_DARK);
    drawMark(pen, style, [box], scene.colours.accent);
  }

  private get smallestSide(): number {
    return Math.min(this.geometry.cellWidth, this.geometry.cellHeight);
  }

  /** A few marked cells among millions must not vanish between the pixels. */
  private isEnlarged({ style, cells }: Mark): boolean {
    return cells.length <= (this.smallestSide < 2 ? 256 : style === "spot" ? 0 : 32);
  }

  private smallMarks(): void {
    if (this.hasRoomForMarks) return;
    for (const { style, cells } of this.grid.marks.filter((mark) => this.isEnlarged(mark))) {
      const boxes = Array.from(cells, (cell) => this.visibleBox(cell));
      drawMark(this.pen, style, boxes, this.scene.colours.accent);
    }
  }

  /** A pixel counts as marked if any cell under it is. */
  private patterns({ origin, x, y, clip, rows, columns }: Panel): void {
    const [width, height] = [Math.round(clip.width), Math.round(clip.height)];
    if (this.hasRoomForMarks || width < 1 || height < 1) return;
    const { cellWidth, cellHeight, rowStride, columnStride } = this.geometry;
    const rowSpans = cellsUnderPixels(clip.y - y, height, cellHeight, rows[1]);
    const columnSpans = cellsUnderPixels(clip.x - x, width, cellWidth, columns[1]);
    const accent = packed(channels(this.scene.colours.accent));
    const inks = this.inks.map((ink) => packed(channels(ink)));
    for (const mark of this.grid.marks) {
      if (mark.style === "spot" || this.isEnlarged(mark)) continue;
      const flags = flagsOf(this.grid, mark);
      const image = patternOf(mark.style, width, height, (across, down) => {
        const [[top, bottom], [left, right]] = [rowSpans[down], columnSpans[across]];
        for (let row = top; row < bottom; row++) {
          for (let column = left; column < right; column++) {
            const cell = origin + row * rowStride + column * columnStride;
            if (flags[cell])
              return mark.style === "outline" ? accent : inks[this.grid.shades[cell]];
          }
        }
        return 0;
      });
      this.pen.pixels(image, { x: Math.round(clip.x), y: Math.round(clip.y), width, height });
    }
  }

  private visibleBox(cell: number): Box {
    const box = this.geometry.boxOf(cell);
    const [width, height] = [Math.max(7, box.width), Math.max(7, box.height)];
    return {
      x: box.x - (width - box.width) / 2,
      y: box.y - (height - box.height) / 2,
      width,
      height,
    };
  }

  private fontFor(width: number, height: number): number {
    const size = Math.min(
      FONT + 1,
      height * 0.72,
      (width - 2) / (this.grid.labelWidth * CHARACTER_WIDTH),
    );
    return size < SMALLEST_FONT ? 0 : Math.floor(size * 2) / 2;
  }

  private inkOf(cell: number): string {
    const { isLit, colours } = this.scene;
    return !isLit || isLit(cell) ? this.inks[this.grid.shades[cell]] : `${colours.muted}a0`;
  }

  private label(cell: number, { x, y, width, height }: Box): void {
    const size = this.fontFor(width, height);
    if (!size) return;
    const lettering = { size, colour: this.inkOf(cell), anchor: "middle" } as const;
    this.pen.text(x + width / 2, y + height / 2, labelOf(this.grid, cell), lettering);
  }
}
