/** The key under a grid: its colours, its marks, and which axes became panels. */

import { FONT } from "./geometry";
import { drawMark, type Scene } from "./paint";
import { type Pen, textWidth } from "./pens";

const LINE_HEIGHT = 18;

interface Entry {
  text: string;
  sampleWidth?: number;
  sample?(pen: Pen, x: number, y: number): void;
}

function entriesOf({ grid, geometry, colours }: Scene): Entry[] {
  const entries: Entry[] = [];
  const square = (x: number, y: number) => ({ x, y, width: 12, height: 12 });
  if (grid.legend) entries.push({ text: `${grid.legend}:` });
  if (grid.key) {
    const [first, count] = grid.key;
    for (const [colour, text] of first) {
      entries.push({
        text,
        sampleWidth: 15,
        sample: (pen, x, y) => pen.fill(square(x, y), colour),
      });
    }
    if (count > first.length) entries.push({ text: `… ${count} in all` });
  } else if (grid.span) {
    const [[low, high], scale] = [grid.span, grid.palette.slice(2)];
    const start = textWidth(low, FONT) + 4;
    const sample = (pen: Pen, x: number, y: number) => {
      pen.text(x, y + 6, low, { size: FONT, colour: colours.ink });
      scale.forEach((colour, at) => pen.fill({ ...square(x + start + at, y), width: 2 }, colour));
    };
    entries.push({ text: high, sampleWidth: start + scale.length + 5, sample });
  }
  for (const { label, style } of grid.marks) {
    const sample = (pen: Pen, x: number, y: number) =>
      drawMark(pen, style, [square(x, y)], style === "outline" ? colours.accent : colours.ink);
    entries.push({ text: style === "spot" ? `bright: ${label}` : label, sampleWidth: 16, sample });
  }
  const panels = geometry.panelAxes
    .filter((axis) => grid.shape[axis] > 1)
    .map((axis) => grid.axes[axis]);
  return panels.length ? [...entries, { text: `panels: ${panels.join(", ")}` }] : entries;
}

/** Its height, and a function that draws it under the grid. */
export function legendOf(scene: Scene): [height: number, draw: (pen: Pen) => void] {
  let [x, line] = [4, 0];
  const placed = entriesOf(scene).map((entry) => {
    const width = (entry.sampleWidth ?? 0) + textWidth(entry.text, FONT) + 9;
    if (x > 4 && x + width > scene.geometry.width) [x, line] = [4, line + 1];
    x += width;
    return { ...entry, x: x - width, y: scene.geometry.height + 6 + line * LINE_HEIGHT };
  });
  const draw = (pen: Pen) => {
    for (const { text, sample, sampleWidth, x, y } of placed) {
      sample?.(pen, x, y);
      pen.text(x + (sampleWidth ?? 0), y + 6, text, { size: FONT, colour: scene.colours.ink });
    }
  };
  return [placed.length ? (line + 1) * LINE_HEIGHT + 4 : 0, draw];
}
