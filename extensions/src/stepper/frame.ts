/** The stepper's outer box: its parts in place, its height, and the split between IR and pane. */

import { button, clamp, h, onDrag } from "../dom";

const LINE_HEIGHT = 18;
const BARS_HEIGHT = 130;

interface Parts {
  header: HTMLElement;
  passes: HTMLElement;
  stage: HTMLElement[];
  tabs: HTMLElement;
  pane: HTMLElement;
}

export class Frame {
  readonly element: HTMLElement;
  private wantedHeight = 0;

  constructor({ header, passes, stage, tabs, pane }: Parts) {
    const beside = button("◫", "Put the pane beside the IR, or under it", () => {
      beside.ariaPressed = String(work.classList.toggle("wb-beside"));
    });
    const grip = h("div", { className: "wb-grip", title: "Drag to resize" });
    const dock = h("div", "wb-dock", grip, h("div", "wb-bar", tabs, beside), pane);
    const work = h("div", "wb-work", h("div", "wb-stage", ...stage), dock);
    onDrag(grip, (dx, dy) => {
      const isBeside = work.classList.contains("wb-beside");
      const share = isBeside
        ? (dock.offsetWidth - dx) / work.offsetWidth
        : (dock.offsetHeight - dy) / work.offsetHeight;
      work.style.setProperty("--share", `${clamp(share, 0.15, 0.9) * 100}%`);
    });
    this.element = h(
      "div",
      { className: "wb-stepper", tabIndex: -1 },
      header,
      h("div", "wb-body", passes, work),
    );
  }

  /** It grows with the longest stage seen, and never shrinks, so that stepping moves nothing. */
  makeRoom(lines: number): void {
    this.wantedHeight = Math.max(this.wantedHeight, lines * LINE_HEIGHT + BARS_HEIGHT);
    this.element.style.setProperty("--wanted-height", `${this.wantedHeight}px`);
  }

  toggleFullScreen(): void {
    const change = document.fullscreenElement
      ? document.exitFullscreen()
      : this.element.requestFullscreen();
    change.catch(() => undefined); // a notebook in a frame may not be allowed
  }
}
