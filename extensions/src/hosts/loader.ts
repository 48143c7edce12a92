/** All the code that each widget's state holds. Without the extension, the kernel sends the rest. */

import type * as Views from "../views";
import { channel, type Model, type Request } from "./channel";
import { shared } from "./shared";

async function fetchViews(request: Request): Promise<typeof Views> {
  const [{ error }, [script]] = await request("$script", {});
  if (error) throw new Error(error);
  const blob = new Blob([script as DataView<ArrayBuffer>], { type: "text/javascript" });
  return (shared.views ??= import(/* webpackIgnore: true */ URL.createObjectURL(blob)));
}

export default {
  render({ model, el }: { model: Model; el: HTMLElement }) {
    const request = channel(model);
    el.textContent = "Waiting for the kernel…";
    // Not awaited: a busy kernel must not hold up the notebook's other outputs.
    const mounted = (shared.views ?? fetchViews(request)).then(
      (views) =>
        views.mount(el, new views.KernelHost(model, request), model.get("_front") as string),
      (error: Error) => void (el.textContent = error.message),
    );
    return () => void mounted.then((unmount) => unmount?.());
  },
};
