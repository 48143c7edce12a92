import { h } from "../dom";
import type { Front } from "../front";

export default ((context) => {
  const [input, text] = [h("input", { type: "checkbox" }), h("span")];
  return {
    element: h("label", "wb-control", input, text),
    update({ name, label, value }) {
      text.textContent = label;
      input.checked = value;
      input.onchange = () => context.control(name, input.checked);
    },
  };
}) satisfies Front<{ name: string; label: string; value: boolean }>;
