import { fill, h } from "../dom";
import type { Front } from "../front";

export default (() => {
  const element = h("div", { className: "wb-heading", role: "heading", ariaLevel: "4" });
  return { element, update: ({ text }) => fill(element, text) };
}) satisfies Front<{ text: string }>;
