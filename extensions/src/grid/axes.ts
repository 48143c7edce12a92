/** What stands around a grid's cells: ticks, the names of axes and panels, and scroll bars. */

import { indexOf, shortened } from "./data";
import { FONT, type Panel } from "./geometry";
import type { Scene } from "./paint";
import { outline, type Pen } from "./pens";

export function drawAxes(pen: Pen, scene: Scene): void {
  const { grid, geometry } = scene;
  const [{ left, top, height }, { muted }] = [geometry, scene.colours];
  const columns = grid.axes[geometry.columnAxis] ?? "";
  const columnName = geometry.wrapped ? `${columns}, ${geometry.columns} to a row` : columns;
  pen.text(left, 8, columnName && `${columnName} →`, { size: FONT, colour: muted });
  const rowName = { size: FONT, colour: muted, anchor: "middle", upright: true } as const;
  const rows = shortened(grid.axes[geometry.rowAxis] ?? "", Math.max(8, (height - top) / 6.5));
  pen.text(8, (top + height) / 2, rows, rowName);
  drawScrollBars(pen, scene);
}

export function drawTicks(
  pen: Pen,
  { grid, geometry, colours }: Scene,
  { number, x, y, clip, rows, columns }: Panel,
): void {
  const { ink, muted } = colours;
  if (!geometry.wrapped) pen.lines(outline(clip), `${muted}90`);
  const every = function* (
    range: number[],
    pitch: number,
    room: number,
    start: number,
    from: number,
  ) {
    const step = 2 ** Math.max(0, Math.ceil(Math.log2(room / pitch)));
    for (let at = Math.ceil(range[0] / step) * step; at < range[1]; at += step) {
      if (start + (at + 0.5) * pitch >= from) yield [at, start + (at + 0.5) * pitch];
    }
  };
  const { origin } = grid;
  const [top, left] = geometry.wrapped
    ? [origin[0], 0]
    : [origin[geometry.rowAxis] ?? 0, origin[geometry.columnAxis] ?? 0];
  const room = String(left + columns[1] - 1).length * 6 + 5;
  const hasTicks = !geometry.sharesTicks || clip.y === geometry.top;
  for (const [column, at] of hasTicks ? every(columns, geometry.cellWidth, room, x, clip.x) : []) {
    pen.text(at, clip.y - 7, String(left + column), {
      size: 10,
      colour: muted,
      anchor: "middle",
    });
  }
  for (const [row, at] of geometry.rowStride
    ? every(rows, geometry.cellHeight, 13, y, clip.y)
    : []) {
    const text = String(top + (geometry.wrapped ? row * geometry.columns : row));
    if (at < geometry.height)
      pen.text(clip.x - 4, at, text, { size: 10, colour: muted, anchor: "end" });
  }
  if (!geometry.panelAxes.length) return;
  const index = indexOf(geometry.panelShape, number);
  const places = origin.map((first, axis) =>
    geometry.panelAxes.includes(axis) ? first + index[geometry.panelAxes.indexOf(axis)] : ":",
  );
  pen.text(clip.x, clip.y - (hasTicks ? 21 : 8), `[${places.join(", ")}]`, {
    size: FONT,
    colour: ink,
  });
}

function drawScrollBars(pen: Pen, { geometry, colours }: Scene): void {
  const { width, height, contentWidth, contentHeight, panX, panY } = geometry;
  const colour = `${colours.muted}c0`;
  const [across, down] = [width / contentWidth, height / contentHeight];
  if (across < 0.995)
    pen.fill({ x: panX * across, y: height - 3, width: width * across + 4, height: 3 }, colour);
  if (down < 0.995)
    pen.fill({ x: width - 3, y: panY * down, width: 3, height: height * down + 4 }, colour);
}
