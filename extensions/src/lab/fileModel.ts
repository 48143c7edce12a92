/** Stands in for ipywidgets' model of an opened file's view, whose state only this side sets. */

import type { Kernel } from "@jupyterlab/services";
import type { Model, Reply } from "../hosts/channel";
import { evaluate } from "./python";

export type State = Record<string, unknown>;
type Listener = (reply: Reply, buffers: DataView[]) => void;

/** Makes the view in the kernel, in place of any that an earlier page left there. */
export async function openView(
  kernel: Kernel.IKernelConnection,
  state: State,
  onChange: () => void,
): Promise<Model> {
  const models = new Map<string, Model>();
  kernel.registerCommTarget("jupyter.widget", (comm, { content }) => {
    models.set(comm.commId, modelOf(comm, content.data.state as State, state, onChange));
  });
  // JupyterLab logs an error when a comm closes that it never knew of.
  const { content } = await kernel.requestCommInfo({ target_name: "jupyter.widget" });
  for (const id of Object.keys(content.status === "ok" ? content.comms : {}))
    if (!kernel.hasComm(id)) kernel.createComm("jupyter.widget", id);
  const setup = JSON.stringify(JSON.stringify(state.setup ?? {}));
  const code = [
    "import json, ipywidgets, workbench",
    "from workbench.views.kit.widget import ViewWidget",
    "from workbench.views.stepper.opened_file import OpenedFile",
    "ipywidgets.Widget.close_all()",
    `opened = ViewWidget(OpenedFile(workbench.load, json.loads(${setup})))`,
  ];
  return models.get(await evaluate(kernel, code.join("\n"), "opened.model_id")) as Model;
}

function modelOf(comm: Kernel.IComm, defaults: State, state: State, onChange: () => void): Model {
  const listeners: [event: string, listener: Listener][] = [];
  const emit = (event: string, reply: Reply = {}, buffers: DataView[] = []) =>
    listeners.forEach(([name, listener]) => name === event && listener(reply, buffers));
  comm.onClose = () => emit("comm:close");
  comm.onMsg = ({ content: { data }, buffers = [] }) => {
    const views = buffers.map((part) =>
      ArrayBuffer.isView(part)
        ? new DataView(part.buffer, part.byteOffset, part.byteLength)
        : new DataView(part),
    );
    if (data.method === "custom") emit("msg:custom", data.content as Reply, views);
  };
  return {
    get: (name) => (name in state ? state[name] : defaults[name]),
    set: (name, value) => void (state[name] = value),
    save_changes: onChange,
    send: (content, _, buffers) =>
      void comm.send({ method: "custom", content: content as never }, {}, buffers),
    on: (event, listener) => void listeners.push([event, listener]),
  };
}
