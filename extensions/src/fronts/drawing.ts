import { Drawing } from "../drawing";
import type { Controls, Front } from "../front";

export default ((context) => {
  const { host } = context;
  const drawing = new Drawing(context, (controls) => {
    host.set({ controls });
    return host.ask("drawing", { controls });
  });
  const update = () => {
    drawing.controls = host.get<Controls>("controls");
    drawing.refresh();
  };
  host.watch("controls", update);
  host.watch("subject", update);
  return { element: drawing.element, update, dispose: () => drawing.clear() };
}) satisfies Front<unknown>;
