import { download, h } from "../dom";
import type { Controls, Front, Go } from "../front";

interface Button {
  label: string;
  sets?: Controls;
  go?: Go | null;
  filename?: string;
  text?: string;
}

export default ((context) => {
  const element = h("button", { type: "button", className: "wb-button" });
  return {
    element,
    update({ label, sets, go, filename, text }) {
      element.textContent = label;
      element.onclick = () => {
        for (const [name, value] of Object.entries(sets ?? {})) context.control(name, value);
        if (go) context.go(go);
        if (filename) download(filename, new Blob([text ?? ""], { type: "text/plain" }));
      };
    },
  };
}) satisfies Front<Button>;
