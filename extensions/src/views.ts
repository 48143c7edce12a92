/** The bundle's entry: shows a view in an element, for a kernel or for an offline page. */

import { h } from "./dom";
import { type Host, Slot } from "./front";
import { goneNotice, taskList } from "./status";
import base from "./styles/base.css";
import ir from "./styles/ir.css";
import lab from "./styles/lab.css";
import stepper from "./styles/stepper.css";
import { isDark, watchTheme } from "./theme";

export { KernelHost } from "./hosts/kernel";
export { pageHost } from "./hosts/page";

document.head.append(h("style", {}, base, ir, lab, stepper));

export function mount(parent: HTMLElement, host: Host, front: string): () => void {
  const ignore = () => undefined;
  const slot = new Slot({ host, control: ignore, go: ignore, light: ignore });
  const root = h("div", "wb", goneNotice(host), slot.element, taskList(host));
  // Or Jupyter would take the arrow keys, and letters typed here, as its own shortcuts. Notebook 7
  // hears a key first, and matches its shortcuts against the focused element itself.
  root.addEventListener("focusin", ({ target }) => {
    (target as HTMLElement).dataset.lmSuppressShortcuts = "true";
  });
  const followTheme = () => root.classList.toggle("wb-dark", isDark());
  followTheme();
  const stopFollowing = watchTheme(followTheme);
  parent.replaceChildren(root);
  slot.show({ front });
  return () => {
    stopFollowing();
    slot.dispose();
    host.dispose?.();
  };
}
