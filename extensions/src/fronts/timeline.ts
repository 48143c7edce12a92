/** A workgroup's accesses in order, one track for each buffer. Scrubbing also selects the op. */

import { clamp, h } from "../dom";
import type { Front } from "../front";
import { DARK, LIGHT } from "../grid/paint";
import { CanvasPen, outline, textWidth } from "../grid/pens";
import { isDark, watchTheme } from "../theme";
import sliderFront from "./slider";

interface Timeline {
  name: string;
  value: number;
  caption: string;
  tracks: string[];
  rows: Uint8Array;
  writes: Uint8Array;
  lines: Int32Array;
  /** The accesses that are the first after a barrier. */
  barriers: Int32Array;
}

const [TRACK, LEGEND, FONT, WIDEST_STEP] = [18, 22, 11, 60];
const [LOAD, STORE] = ["#5b96d2", "#ee8866"];

export default ((context) => {
  let shown: Timeline;
  let chosen = 0;
  let dragging = false;
  let [left, step] = [0, 1];

  const choose = (index: number) => {
    chosen = index;
    // Moving the selection resets this control, so it goes first.
    context.go({ line: shown.lines[index] });
    context.control(shown.name, index);
    paint();
  };
  const slider = sliderFront({ ...context, control: (_, index) => choose(index as number) });
  const canvas = h("canvas", { role: "img" });
  const port = h("div", "wb-port wb-timeline", canvas);

  const paint = () => {
    const width = port.clientWidth;
    if (!shown || !width) return;
    const { tracks, rows, writes, barriers } = shown;
    const { ink, muted, blank, accent } = isDark() ? DARK : LIGHT;
    const bottom = tracks.length * TRACK + 4;
    left = Math.min(width / 3, Math.max(...tracks.map((name) => textWidth(name, FONT))) + 10);
    step = Math.min(WIDEST_STEP, (width - left - 4) / rows.length);
    const pen = new CanvasPen(canvas, width, bottom + LEGEND, devicePixelRatio);
    Object.assign(canvas.style, { width: `${width}px`, height: `${bottom + LEGEND}px` });
    // A load fills the upper half of its track and a store the lower, so colour is not needed.
    const tick = (x: number, y: number, size: number, isStore: boolean) =>
      pen.fill({ x, y: y + (isStore ? 8 : 0), width: size, height: 8 }, isStore ? STORE : LOAD);
    tracks.forEach((name, track) => {
      const y = 3 + track * TRACK;
      pen.text(left - 6, y + 8, name, { size: FONT, colour: ink, anchor: "end" });
      pen.fill({ x: left, y, width: step * rows.length, height: 16 }, blank);
    });
    const gap = step > 12 ? 1.5 : step > 4 ? 0.5 : 0;
    rows.forEach((track, at) =>
      tick(left + at * step + gap, 3 + track * TRACK, Math.max(1, step - 2 * gap), writes[at] > 0),
    );
    const cuts = [...barriers].flatMap((at) => [left + at * step, 0, left + at * step, bottom]);
    const areFew = barriers.length * 8 < width;
    pen.lines(cuts, areFew ? ink : `${ink}40`, areFew ? 2 : 1);
    const cursor = {
      x: left + chosen * step + 2 * gap,
      y: 1,
      width: Math.max(3, step - 4 * gap),
      height: bottom - 2,
    };
    pen.lines(outline(cursor), accent, 2);

    let x = left;
    const key = (label: string, sample: () => void) => {
      sample();
      pen.text(x + 15, bottom + 11, label, { size: FONT, colour: muted });
      x += textWidth(label, FONT) + 30;
    };
    for (const isStore of [false, true]) {
      key(isStore ? "store" : "load", () => {
        pen.fill({ x, y: bottom + 3, width: 11, height: 16 }, blank);
        tick(x, bottom + 3, 11, isStore);
      });
    }
    if (barriers.length)
      key("barrier", () => pen.lines([x + 8, bottom + 4, x + 8, bottom + 18], ink, 2));
    pen.text(x, bottom + 11, "time →", { size: FONT, colour: muted });
    canvas.dataset.painted = "true";
  };

  const scrub = (event: PointerEvent) => {
    const index = clamp(Math.floor((event.offsetX - left) / step), 0, shown.rows.length - 1);
    if (dragging && index !== chosen) choose(index);
  };
  canvas.onpointerdown = (event) => {
    dragging = event.button === 0;
    canvas.setPointerCapture(event.pointerId);
    scrub(event);
  };
  canvas.onpointermove = scrub;
  canvas.onlostpointercapture = () => (dragging = false);
  // JupyterLab hides everything for a moment when the theme changes.
  const paintSoon = () => void requestAnimationFrame(paint);
  const resizes = new ResizeObserver(paintSoon);
  resizes.observe(port);
  const stopWatchingTheme = watchTheme(paintSoon);

  return {
    element: h("div", "wb-group", port, h("div", "wb-row", slider.element)),
    update(timeline) {
      shown = timeline;
      const { name, value, caption, rows, barriers } = timeline;
      if (!dragging) chosen = value;
      canvas.ariaLabel = `Timeline of ${rows.length} accesses and ${barriers.length} barriers`;
      slider.update({ name, label: "Access", count: rows.length, value, caption });
      paint();
    },
    dispose() {
      slider.dispose();
      resizes.disconnect();
      stopWatchingTheme();
    },
  };
}) satisfies Front<Timeline>;
