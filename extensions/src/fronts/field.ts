import { clamp, h, onCommit } from "../dom";
import type { Front } from "../front";

interface Field {
  name: string;
  label: string;
  value: string | number;
  hint?: string;
  wide?: boolean;
  least?: number;
  most?: number | null;
}

export default ((context) => {
  const label = h("span");
  const input = h("input", { spellcheck: false });
  const range = h("span", "wb-caption");
  const element = h("label", "wb-control", label, input, range);
  let isBeingTyped = false;
  let commit: () => void;
  input.oninput = () => (isBeingTyped = true);
  onCommit(input, () => commit());
  return {
    element,
    update({ name, label: text, value, hint, wide, least, most }) {
      const isNumber = least !== undefined;
      label.textContent = text;
      range.textContent = most == null ? "" : `${least}–${most}`;
      element.classList.toggle("wb-wide", Boolean(wide));
      input.type = isNumber ? "number" : "text";
      Object.assign(input, { min: least ?? "", max: most ?? "", placeholder: hint ?? "" });
      if (!isBeingTyped) input.value = String(value);
      commit = () => {
        isBeingTyped = false;
        const number = clamp(Math.round(input.valueAsNumber || 0), least ?? 0, most ?? Infinity);
        context.control(name, isNumber ? number : input.value);
      };
    },
  };
}) satisfies Front<Field>;
