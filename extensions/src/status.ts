/** What any view says of its kernel: the long work that it is doing, or that it is gone. */

import { button, fill, h, message } from "./dom";
import type { Host } from "./front";
import { GONE } from "./hosts/kernel";

/** A line for each long task, with its Stop button. */
export function taskList(host: Host): HTMLElement {
  const element = h("div", { className: "wb-progress", role: "status" });
  // A row is kept while its task lasts: a button that is replaced loses the click on it.
  const rows = new Map<string, HTMLElement>();
  const addRow = (task: string) => {
    const stop = () => void host.ask("$stop", { task }).catch(() => undefined);
    const row = h("div", {}, h("span"), button("Stop", "Stop this work", stop));
    rows.set(task, element.appendChild(row));
    return row;
  };
  host.watchStatus(({ tasks }) => {
    for (const [task, row] of rows) {
      if (tasks.has(task)) continue;
      row.remove();
      rows.delete(task);
    }
    for (const [task, text] of tasks) fill((rows.get(task) ?? addRow(task)).children[0], text);
  });
  return element;
}

export function goneNotice(host: Host): HTMLElement {
  const element = h("div", "wb-gone");
  host.watchStatus(({ isGone }) => fill(element, isGone && message(GONE, "warn")));
  return element;
}
