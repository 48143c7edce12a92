import { button, fill, h } from "../dom";
import type { Front } from "../front";

interface Choice {
  name: string;
  label: string;
  options: [unknown, string][];
  value: unknown;
}

const MOST_BUTTON_CHARACTERS = 64;

export default ((context) => {
  const element = h("div", { className: "wb-control", role: "group" });
  let drawn = "";
  return {
    element,
    update({ name, label, options, value }) {
      const choose = (index: number) => context.control(name, options[index][0]);
      const signature = JSON.stringify([name, label, options]);
      if (signature !== drawn) {
        drawn = signature;
        const texts = options.map(([, text]) => text);
        const select = h("select", { ariaLabel: label }, ...texts.map((text) => new Option(text)));
        select.onchange = () => choose(select.selectedIndex);
        const buttons = texts.map((text, index) => button(text, "", () => choose(index)));
        const few = texts.length <= 7 && texts.join("").length <= MOST_BUTTON_CHARACTERS;
        element.ariaLabel = label;
        fill(element, label, few ? h("span", "wb-segments", ...buttons) : select);
      }
      const chosen = options.findIndex(([key]) => JSON.stringify(key) === JSON.stringify(value));
      element.querySelectorAll("select").forEach((select) => (select.selectedIndex = chosen));
      element.querySelectorAll("button").forEach((option, index) => {
        option.ariaPressed = String(index === chosen);
      });
    },
  };
}) satisfies Front<Choice>;
