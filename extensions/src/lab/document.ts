/** A `.mlir` file in the stepper, with no notebook. It loads again each time the file is saved. */

import { ABCWidgetFactory, type DocumentRegistry, DocumentWidget } from "@jupyterlab/docregistry";
import type { Kernel, ServiceManager, Session } from "@jupyterlab/services";
import { Widget } from "@lumino/widgets";
import { fill, h } from "../dom";
import type { Model, Reply } from "../hosts/channel";
import loader from "../hosts/loader";
import { evaluate, startPython } from "./python";

type State = Record<string, unknown>;

/** Stands in for ipywidgets' model: the view's messages, with a state that only this side sets. */
function modelOf(comm: Kernel.IComm, state: State): Model {
  const listeners: ((reply: Reply, buffers: DataView[]) => void)[] = [];
  comm.onMsg = ({ content: { data }, buffers = [] }) => {
    const views = buffers.map((part) =>
      ArrayBuffer.isView(part)
        ? new DataView(part.buffer, part.byteOffset, part.byteLength)
        : new DataView(part),
    );
    if (data.method === "custom")
      listeners.forEach((listener) => listener(data.content as Reply, views));
  };
  return {
    get: (name) => state[name],
    set: (name, value) => void (state[name] = value),
    save_changes: () => undefined,
    send: (content) => void comm.send({ method: "custom", content: content as never }),
    on: (event, listener) => void (event === "msg:custom" && listeners.push(listener)),
  };
}

class StepperPanel extends Widget {
  private readonly session: Promise<Session.ISessionConnection>;
  private readonly models = new Map<string, Model>();
  private unmount?: () => void;

  constructor(
    services: ServiceManager.IManager,
    private context: DocumentRegistry.Context,
  ) {
    super();
    this.addClass("wb-document");
    this.say("Starting Python…");
    const folder = context.localPath.split("/").slice(0, -1).join("/");
    this.session = startPython(services, folder, `MLIR Workbench: ${context.localPath}`).then(
      (session) => {
        session.kernel?.registerCommTarget("jupyter.widget", (comm, { content }) => {
          this.models.set(comm.commId, modelOf(comm, content.data.state as State));
        });
        return session;
      },
    );
    context.saveState.connect((_, state) => void (state === "completed" && this.load()), this);
    void this.load();
  }

  dispose(): void {
    if (this.isDisposed) return;
    this.unmount?.();
    void this.session.then((session) => session.shutdown());
    super.dispose();
  }

  private say(text: string): void {
    this.unmount?.();
    const message = h("pre", {}, text);
    Object.assign(message.style, {
      padding: "12px",
      color: "var(--jp-ui-font-color1)",
      whiteSpace: "pre-wrap",
    });
    fill(this.node, message);
  }

  private async load(): Promise<void> {
    const name = JSON.stringify(this.context.localPath.split("/").pop());
    const code = [
      "import ipywidgets, pathlib, workbench",
      "from workbench.views.stepper.opened_file import OpenedFile",
      "from workbench.views.kit.widget import ViewWidget",
      "ipywidgets.Widget.close_all()",
      `stepper = ViewWidget(OpenedFile(workbench.load(pathlib.Path(${name}))))`,
    ].join("\n");
    try {
      const { kernel } = await this.session;
      const id = await evaluate(kernel as Kernel.IKernelConnection, code, "stepper.model_id");
      this.unmount?.();
      this.unmount = loader.render({ model: this.models.get(id) as Model, el: this.node });
    } catch (error) {
      this.say((error as Error).message);
    }
  }
}

export class StepperFactory extends ABCWidgetFactory<DocumentWidget> {
  constructor(
    private services: ServiceManager.IManager,
    name: string,
  ) {
    super({ name, fileTypes: ["mlir"], readOnly: true });
  }

  protected createNewWidget(context: DocumentRegistry.Context): DocumentWidget {
    return new DocumentWidget({ context, content: new StepperPanel(this.services, context) });
  }
}
