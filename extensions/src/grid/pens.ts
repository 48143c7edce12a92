/** One set of drawing calls, onto a canvas or into SVG. */

import { h } from "../dom";
import type { Box } from "./geometry";

export interface Lettering {
  size: number;
  colour: string;
  anchor?: "start" | "middle" | "end";
  /** Whether it reads from bottom to top. */
  upright?: boolean;
}

export interface Pen {
  fill(box: Box, colour: string): void;
  /** Each four numbers are the two ends of a line. */
  lines(ends: number[], colour: string, width?: number): void;
  text(x: number, y: number, text: string, lettering: Lettering): void;
  /** Stretches pixels over a box, with hard edges. */
  pixels(image: ImageData, box: Box): void;
  clipped(box: Box, draw: () => void): void;
}

const FAMILY = "system-ui, sans-serif";
const MOST_VECTOR_CELLS = 20_000;
const scratch = h("canvas");
const ruler = h("canvas").getContext("2d") as CanvasRenderingContext2D;

export function textWidth(text: string, size: number): number {
  ruler.font = `${size}px ${FAMILY}`;
  return ruler.measureText(text).width;
}

export function outline({ x, y, width, height }: Box): number[] {
  const [right, bottom] = [x + width, y + height];
  return [x, y, right, y, right, y, right, bottom, right, bottom, x, bottom, x, bottom, x, y];
}

function onScratch(image: ImageData): HTMLCanvasElement {
  [scratch.width, scratch.height] = [image.width, image.height];
  scratch.getContext("2d", { willReadFrequently: true })?.putImageData(image, 0, 0);
  return scratch;
}

export class CanvasPen implements Pen {
  private readonly context: CanvasRenderingContext2D;
  private fontSize = 0;

  constructor(
    canvas: HTMLCanvasElement,
    width: number,
    height: number,
    private scale: number,
  ) {
    [canvas.width, canvas.height] = [Math.round(width * scale), Math.round(height * scale)];
    this.context = canvas.getContext("2d") as CanvasRenderingContext2D;
    this.context.scale(scale, scale);
    Object.assign(this.context, {
      imageSmoothingEnabled: false,
      textBaseline: "middle",
      lineCap: "square",
    });
  }

  fill({ x, y, width, height }: Box, colour: string): void {
    this.context.fillStyle = colour;
    this.context.fillRect(x, y, width, height);
  }

  lines(ends: number[], colour: string, width = 1): void {
    const { context, scale } = this;
    const half = (Math.round(width * scale) % 2) / 2;
    const sharp = (at: number) => (Math.round(ends[at] * scale - half) + half) / scale;
    context.beginPath();
    for (let at = 0; at < ends.length; at += 4) {
      context.moveTo(sharp(at), sharp(at + 1));
      context.lineTo(sharp(at + 2), sharp(at + 3));
    }
    Object.assign(context, { strokeStyle: colour, lineWidth: width }).stroke();
  }

  text(x: number, y: number, text: string, { size, colour, anchor, upright }: Lettering): void {
    const { context } = this;
    if (size !== this.fontSize) context.font = `${(this.fontSize = size)}px ${FAMILY}`;
    context.fillStyle = colour;
    context.textAlign = anchor === "middle" ? "center" : (anchor ?? "start");
    if (!upright) return context.fillText(text, x, y + 0.5);
    context.save();
    context.rotate(-Math.PI / 2);
    context.fillText(text, -y, x);
    context.restore();
  }

  pixels(image: ImageData, { x, y, width, height }: Box): void {
    this.context.drawImage(onScratch(image), x, y, width, height);
  }

  clipped({ x, y, width, height }: Box, draw: () => void): void {
    this.context.save();
    this.context.beginPath();
    this.context.rect(x, y, width, height);
    this.context.clip();
    draw();
    this.context.restore();
    this.fontSize = 0;
  }
}

export class SvgPen implements Pen {
  private parent: Element;

  constructor(width: number, height: number) {
    this.parent = document.createDocumentFragment() as unknown as Element;
    this.parent = this.add("svg", { width, height, "font-family": FAMILY });
  }

  markup(): string {
    return new XMLSerializer().serializeToString(this.parent);
  }

  fill(box: Box, colour: string): void {
    this.add("rect", { ...box, fill: colour, "shape-rendering": "crispEdges" });
  }

  lines(ends: number[], colour: string, width = 1): void {
    const d = ends.map((end, at) => (at % 4 ? " " : "M") + end.toFixed(1)).join("");
    if (d)
      this.add("path", { d, stroke: colour, "stroke-width": width, "stroke-linecap": "square" });
  }

  text(x: number, y: number, text: string, { size, colour, anchor, upright }: Lettering): void {
    const look = { "font-size": size, fill: colour, "text-anchor": anchor ?? "start" };
    const turn = upright ? { transform: `rotate(-90 ${x} ${y})` } : {};
    this.add("text", { x, y, dy: ".35em", ...look, ...turn }).textContent = text;
  }

  pixels(image: ImageData, box: Box): void {
    if (image.width * image.height > MOST_VECTOR_CELLS) {
      const look = { preserveAspectRatio: "none", "image-rendering": "pixelated" };
      return void this.add("image", { ...box, ...look, href: onScratch(image).toDataURL() });
    }
    const [width, height] = [box.width / image.width, box.height / image.height];
    for (let at = 0; at < image.width * image.height; at++) {
      const [x, y] = [
        box.x + (at % image.width) * width,
        box.y + Math.floor(at / image.width) * height,
      ];
      const [red, green, blue, alpha] = image.data.subarray(4 * at, 4 * at + 4);
      if (alpha) this.fill({ x, y, width, height }, `rgb(${red},${green},${blue})`);
    }
  }

  clipped(box: Box, draw: () => void): void {
    const outer = this.parent;
    this.parent = this.add("svg", {
      ...box,
      viewBox: `${box.x} ${box.y} ${box.width} ${box.height}`,
    });
    draw();
    this.parent = outer;
  }

  private add(tag: string, attributes: object): Element {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) {
      element.setAttribute(name, typeof value === "number" ? String(+value.toFixed(2)) : value);
    }
    return this.parent.appendChild(element);
  }
}
