/** Saves what a grid shows now, with its title, on white. */

import { download, fileNameOf, h } from "../dom";
import { legendOf } from "./legend";
import { LIGHT, Painter, type Scene } from "./paint";
import { CanvasPen, type Pen, SvgPen } from "./pens";

const TITLE_HEIGHT = 24;

export function saveGrid(shown: Scene, suffix: "svg" | "png"): void {
  const scene = { ...shown, colours: LIGHT, ringed: [] };
  const { width } = scene.geometry;
  const [legendHeight, drawLegend] = legendOf(scene);
  const height = scene.geometry.height + legendHeight + TITLE_HEIGHT;
  const draw = (pen: Pen) => {
    pen.fill({ x: 0, y: 0, width, height }, LIGHT.paper);
    new Painter(pen, scene).paint();
    drawLegend(pen);
    pen.text(4, height - TITLE_HEIGHT / 2, scene.grid.title, { size: 14, colour: LIGHT.ink });
  };
  const name = fileNameOf(scene.grid.title, suffix);
  if (suffix === "svg") {
    const pen = new SvgPen(width, height);
    draw(pen);
    download(name, new Blob([pen.markup()], { type: "image/svg+xml" }));
  } else {
    const canvas = h("canvas");
    draw(new CanvasPen(canvas, width, height, 2));
    canvas.toBlob((png) => png && download(name, png));
  }
}
