import type { Host } from "../front";
import type { Model, Request } from "./channel";
import { decode } from "./wire";

export function kernelHost(model: Model, request: Request): Host {
  let setting = false;
  return {
    live: true,
    ask: async (method, parameters = {}) => decode(...(await request(method, parameters))),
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
  };
}
