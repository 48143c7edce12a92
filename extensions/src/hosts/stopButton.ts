/** The button beside a cell's progress bar. The kernel is busy, so only an interrupt reaches it. */

import { h } from "../dom";
import type { Model } from "./channel";

export default {
  render({ model, el }: { model: Model; el: HTMLElement }) {
    const kernel = model.widget_manager?.kernel;
    if (!kernel) return;
    const [className, onclick] = ["jupyter-button", () => void kernel.interrupt()];
    el.append(h("button", { className, title: "Interrupt the kernel", onclick }, "Stop"));
  },
};
