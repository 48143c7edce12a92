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
  toggleBeside(): void;
}

export class Frame {
  readonly element: HTMLElement;
  private wantedHeight = 0;
  private readonly beside: HTMLElement;
  private readonly work: HTMLElement;

  constructor({ header, passes, stage, tabs, pane, toggleBeside }: Parts) {
    this.beside = button("◫", "Put the pane beside the IR, or under it", toggleBeside);
    const grip = h("div", { className: "wb-grip", title: "Drag to resize" });
    const dock = h("div", "wb-dock", grip, h("div", "wb-bar", tabs, this.beside), pane);
    const work = (this.work = h("div", "wb-work", h("div", "wb-stage", ...stage), dock));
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

  putBeside(isBeside: boolean): void {
    this.beside.ariaPressed = String(this.work.classList.toggle("wb-beside", isBeside));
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
