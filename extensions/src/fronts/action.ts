import { download, fill, h, message } from "../dom";
import type { Front, Go } from "../front";

interface Action {
  label: string;
  method: string;
  parameters: object;
  go?: Go | null;
  filename?: string | null;
}

/** Each press asks once. What that changes, the view announces itself. */
export default ((context) => {
  const { host } = context;
  const press = h("button", { type: "button", className: "wb-button" });
  const problem = h("span");
  const element = h("span", "wb-action", press, problem);
  return {
    element,
    update({ label, method, parameters, go, filename }) {
      if (label !== press.textContent) fill(problem);
      press.textContent = label;
      element.hidden = !host.live && !filename; // an offline page holds its downloads
      press.onclick = async () => {
        if (go) context.go(go);
        if (press.ariaBusy === "true") return;
        press.ariaBusy = "true";
        fill(problem);
        try {
          const answer = await host.ask<string>(method, parameters);
          if (filename) download(filename, new Blob([answer], { type: "text/plain" }));
        } catch (error) {
          fill(problem, message((error as Error).message, "warn"));
        }
        press.ariaBusy = "false";
      };
    },
  };
}) satisfies Front<Action>;
