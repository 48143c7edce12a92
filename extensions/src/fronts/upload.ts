import { button, fill, h, message } from "../dom";
import type { Front } from "../front";
import { FileView } from "../stepper/file";

export default ((context) => {
  const { host } = context;
  const view = new FileView(context);
  const input = h("input", { type: "file", hidden: true });
  const choose = button("Upload IR", "Open a file of this computer in the stepper", () =>
    input.click(),
  );
  const note = h("div", { role: "status" });
  let latest: File | undefined;
  input.onchange = async () => {
    const file = (latest = input.files?.[0]);
    input.value = ""; // or the same file could not be chosen again
    if (!file) return;
    const { name, size } = file;
    choose.ariaBusy = "true";
    fill(note, h("span", "wb-muted", `Uploading ${name}…`));
    const refusal = await host
      .ask("expect", { name, size })
      .then(() => host.sendFile("open", { name }, file))
      .then(
        () => null,
        (error: Error) => message(error.message, "bad"),
      );
    if (file !== latest) return;
    choose.ariaBusy = "false";
    fill(note, refusal ?? h("span", "wb-muted", name));
  };
  return {
    element: h("div", "wb-column", h("div", "wb-row", choose, input, note), view.element),
    update: () => view.update(),
    dispose: () => view.dispose(),
  };
}) satisfies Front<unknown>;
