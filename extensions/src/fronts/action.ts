import { fill, h, message } from "../dom";
import type { Front } from "../front";

interface Action {
  label: string;
  method: string;
  parameters: object;
}

/** Each press asks once. What that changes, the view announces itself. */
export default (({ host }) => {
  const press = h("button", { type: "button", className: "wb-button" });
  const problem = h("span");
  return {
    element: h("span", { className: "wb-action", hidden: !host.live }, press, problem),
    update({ label, method, parameters }) {
      if (label !== press.textContent) fill(problem);
      press.textContent = label;
      press.onclick = async () => {
        if (press.ariaBusy === "true") return;
        press.ariaBusy = "true";
        fill(problem);
        await host.ask(method, parameters).catch((error: Error) => {
          fill(problem, message(error.message, "warn"));
        });
        press.ariaBusy = "false";
      };
    },
  };
}) satisfies Front<Action>;
