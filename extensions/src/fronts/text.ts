import { fill, h, message } from "../dom";
import type { Front, Go, Tone } from "../front";

export default ((context) => {
  const element = h("div");
  return {
    element,
    update({ text, tone, mono, go }) {
      element.className = `wb-text wb-${tone}${mono ? " wb-mono" : ""}`;
      const link = go && h("button", { className: "wb-link", onclick: () => context.go(go) }, text);
      fill(element, ...(link ? [link] : message(text, tone).childNodes));
    },
  };
}) satisfies Front<{ text: string; tone: Tone; mono: boolean; go: Go | null }>;
