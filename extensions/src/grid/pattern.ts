/** Marks on cells that are too small for a sign each: one pattern over the whole marked area. */

import type { MarkStyle } from "./data";

const PITCH = 6;

const rising = (x: number, y: number) => (x + y) % PITCH === 0;
const PATTERNS: Record<MarkStyle, (x: number, y: number) => boolean> = {
  hatch: rising,
  cross: (x, y) => rising(x, y) || (x - y) % PITCH === 0,
  dot: (x, y) => x % PITCH < 2 && y % PITCH < 2,
  outline: (x, y) => (x + y) % PITCH < 2,
  spot: () => false,
};

/** Along one axis: each pixel's first cell, and the one after its last. */
export function cellsUnderPixels(from: number, pixels: number, cellSize: number, end: number) {
  const cellAt = (pixel: number) => Math.floor((from + pixel) / cellSize);
  return Array.from({ length: pixels }, (_, pixel) => {
    const first = cellAt(cellSize < 1 ? pixel : pixel + 0.5);
    const last = pixel === pixels - 1 ? end : cellSize < 1 ? cellAt(pixel + 1) : first + 1;
    return [first, Math.min(last, end)];
  });
}

/** `inkAt` gives a pixel's packed colour if its cell is marked, and 0 if not. */
export function patternOf(
  style: MarkStyle,
  width: number,
  height: number,
  inkAt: (x: number, y: number) => number,
): ImageData {
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const inks = pixels.map((_, at) => inkAt(at % width, Math.floor(at / width)));
  for (let y = 0, at = 0; y < height; y++) {
    for (let x = 0; x < width; x++, at++) {
      if (!inks[at]) continue;
      // The area's edge is always drawn, or a lone cell could fall between the pattern's lines.
      const isInside =
        x && x < width - 1 && inks[at - 1] && inks[at + 1] && inks[at - width] && inks[at + width];
      if (!isInside || PATTERNS[style](x, y)) pixels[at] = inks[at];
    }
  }
  return image;
}
