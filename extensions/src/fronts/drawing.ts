import { Drawing } from "../drawing";
import type { Controls, Front } from "../front";

export default ((context) => {
  const { host } = context;
  const drawing = new Drawing(context, {
    controls: () => host.get<Controls>("controls"),
    setControls: (controls) => host.set({ controls }),
    ask: (controls) => host.ask("drawing", { controls }),
  });
  const update = () => drawing.refresh();
  host.watch("controls", update);
  host.watch("subject", update);
  return { element: drawing.element, update, dispose: () => drawing.clear() };
}) satisfies Front<unknown>;
