import { fill, h } from "../dom";
import { type Block, type Front, Slot } from "../front";

interface Group {
  kind: "column" | "row" | "details";
  blocks: (Block | null)[];
  summary?: string;
  open?: boolean;
}

export default ((context) => {
  const element = h("div", "wb-group");
  const content = h("div");
  const summary = h("summary");
  const details = h("details", "wb-details");
  const slots: Slot[] = [];
  let shown: Group | undefined;
  return {
    element,
    update(group) {
      if (group.kind !== shown?.kind) {
        if (group.kind === "details") fill(details, summary, content);
        fill(element, group.kind === "details" ? details : content);
        content.className = group.kind === "row" ? "wb-row" : "wb-column";
      }
      if (group.open !== shown?.open) details.open = Boolean(group.open);
      summary.textContent = group.summary ?? "";
      shown = group;
      while (slots.length < group.blocks.length) {
        slots.push(new Slot(context));
        content.append(slots[slots.length - 1].element);
      }
      slots.forEach((slot, index) => slot.show(group.blocks[index] ?? null));
    },
    dispose: () => slots.forEach((slot) => slot.dispose()),
  };
}) satisfies Front<Group>;
