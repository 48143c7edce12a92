import type { Host } from "../front";
import type { Model, Request } from "./channel";
import { recordingOf } from "./recording";
import { decode } from "./wire";

const GONE = "The kernel that made this view is gone. Run its cell again.";

export function kernelHost(model: Model, request: Request): Host {
  let setting = false;
  const packed = model.get("_opening") as string;
  let opening = packed ? recordingOf(packed) : undefined;
  const send = async <Answer>(method: string, parameters: object) => {
    const sent = await request(method, parameters).catch(() => Promise.reject(new Error(GONE)));
    return decode<Answer>(...sent);
  };
  // Python drops the opening answers when they are out of date, or when it hears of this.
  model.on("change:_opening", () => (opening = undefined));
  if (packed) send("$shown", {}).catch(() => undefined);
  return {
    live: true,
    ask: async <Answer>(method: string, parameters = {}) =>
      (await opening)?.answer<Answer>(method, parameters) ?? send<Answer>(method, parameters),
    get: <Value>(name: string) => model.get(name) as Value,
    set(state) {
      setting = true;
      for (const [name, value] of Object.entries(state)) model.set(name, value);
      setting = false;
      model.save_changes();
    },
    watch(name, listener) {
      if (name === "subject") model.on("msg:custom", (reply) => reply.changed && listener());
      else model.on(`change:${name}`, () => setting || listener());
    },
    watchProgress: (listener) => model.on("msg:custom", (reply) => listener(reply.progress ?? "")),
  };
}
