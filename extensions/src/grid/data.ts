/** A grid as `workbench/views/grid.py` sends it, and what its cells say. */

import type { Remote, RemoteNumbers } from "./remote";

type Numbers = ArrayLike<number | bigint>;
export type MarkStyle = "outline" | "cross" | "hatch" | "dot" | "spot";

export interface Mark {
  cells: Uint32Array;
  label: string;
  style: MarkStyle;
}

export interface GridData {
  title: string;
  legend: string;
  scale: "numbers" | "diverging" | "categories";
  shape: number[];
  axes: string[];
  /** The axes that are rows and columns at first. */
  plane: [number, number];
  numbers: Numbers;
  /** Where `numbers` come from, if not all are here. */
  remote?: RemoteNumbers;
  /** What the colour shows, where that is not `numbers`. */
  keys: Numbers | null;
  shades: Uint8Array;
  palette: string[];
  /** The ends of the colour bar, for a grid that has no `key`. */
  span: [string, string] | null;
  key: [[colour: string, name: string][], count: number] | null;
  labelWidth: number;
  edges: Uint32Array[];
  names: string[] | null;
  details: string[] | null;
  members: number[][] | null;
  memberName: string;
  layers: { numbers: Numbers; texts: string[] }[];
  /** The index of the first cell. */
  origin: number[];
  marks: Mark[];
  link: string | null;
  name: string | null;
  height: number;
}

export type SentGrid = Omit<GridData, "numbers"> & { numbers: Numbers | Remote };

/** Whole numbers in full; others to three digits. */
export function numberText(number: number | bigint, isFloat: boolean): string {
  if (typeof number === "bigint" || !isFloat) return String(number);
  if (!Number.isFinite(number)) return Number.isNaN(number) ? "nan" : number > 0 ? "inf" : "-inf";
  const size = Math.abs(number);
  if (size < 1e6 && (size >= 100 || Number.isInteger(number))) return number.toFixed(0);
  const rounded = Number(number.toPrecision(3));
  return size < 1e-4 || size >= 1e6 ? rounded.toExponential().replace("+", "") : String(rounded);
}

/** The fewest digits that tell this number from its neighbours in the array's type. */
function exactText(numbers: Numbers, cell: number): string {
  const number = numbers[cell];
  if (numbers instanceof Float32Array) {
    for (let digits = 1; digits <= 9; digits++) {
      const short = Number((number as number).toPrecision(digits));
      if (Math.fround(short) === number) return Object.is(number, -0) ? "-0" : String(short);
    }
  }
  return String(number);
}

export function printsCategories(grid: GridData): boolean {
  return grid.scale === "categories" && !grid.keys;
}

export function categoryOf(grid: GridData, cell: number): number {
  return grid.scale === "categories" ? Number((grid.keys ?? grid.numbers)[cell]) : -1;
}

export function labelOf(grid: GridData, cell: number): string {
  const { numbers, remote } = grid;
  if (remote && !remote.has(cell)) return "";
  if (!printsCategories(grid)) {
    const isFloat = numbers instanceof Float32Array || numbers instanceof Float64Array;
    return numberText(numbers[cell], isFloat);
  }
  const category = categoryOf(grid, cell);
  const name = category < 0 ? "" : (grid.names?.[category] ?? String(category));
  return shortened(name, grid.labelWidth);
}

export function shortened(text: string, characters: number): string {
  return text.length > characters ? `${text.slice(0, characters - 1)}…` : text;
}

export function indexOf(shape: number[], cell: number): number[] {
  const index = shape.map(() => 0);
  for (let axis = shape.length - 1; axis >= 0; axis--) {
    index[axis] = cell % shape[axis];
    cell = Math.floor(cell / shape[axis]);
  }
  return index;
}

const flagsByMark = new WeakMap<Mark, Uint8Array>();

/** For each cell, whether it has that mark. */
export function flagsOf(grid: GridData, mark: Mark): Uint8Array {
  let flags = flagsByMark.get(mark);
  if (!flags) {
    flagsByMark.set(mark, (flags = new Uint8Array(grid.shades.length)));
    for (const cell of mark.cells) flags[cell] = 1;
  }
  return flags;
}

export function describe(grid: GridData, cell: number): string {
  const category = categoryOf(grid, cell);
  const number = grid.remote && !grid.remote.has(cell) ? "…" : exactText(grid.numbers, cell);
  const parts = printsCategories(grid) ? [] : [number];
  if (category >= 0) {
    const name = grid.names?.[category] ?? category;
    parts.push(grid.details?.[category] ?? `${grid.legend} ${name}`.trim());
  } else if (grid.keys && grid.scale !== "categories") {
    parts.push(`${grid.legend} ${exactText(grid.keys, cell)}`.trim());
  }
  parts.push(...grid.layers.map(({ numbers, texts }) => texts[Number(numbers[cell])]));
  parts.push(...grid.marks.filter((mark) => flagsOf(grid, mark)[cell]).map((mark) => mark.label));
  const index = indexOf(grid.shape, cell).map((at, axis) => at + grid.origin[axis]);
  return `[${index.join(", ")}]  ${parts.join(" · ")}`;
}
