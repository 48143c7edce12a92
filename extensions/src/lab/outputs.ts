/** Shows a view's text and picture in a notebook for as long as its widget is in no kernel. */

import type { ISessionContext } from "@jupyterlab/apputils";
import type { DocumentRegistry, IDocumentWidget } from "@jupyterlab/docregistry";
import type { IRenderMime, IRenderMimeRegistry } from "@jupyterlab/rendermime";
import { DisposableDelegate } from "@lumino/disposable";
import { Panel, Widget } from "@lumino/widgets";
import { h } from "../dom";

const WIDGET = "application/vnd.jupyter.widget-view+json";
/** No output holds this type. `workbench/views/kit/widget.py` marks those that it is for. */
const VIEW = "application/vnd.mlir-workbench.view";
const HINT = "This is the saved text and picture. Run this cell, after those above it, to use it.";
const LOOK_AGAIN_MILLISECONDS = 500;

interface WidgetView {
  model_id: string;
  mlir_workbench?: boolean;
}

class ViewOutput extends Panel implements IRenderMime.IRenderer {
  private timer = 0;

  constructor(
    private registry: IRenderMimeRegistry,
    private session: ISessionContext,
  ) {
    super();
  }

  async renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    clearInterval(this.timer);
    if (this.isLive(model))
      return this.hold(this.registry.createRenderer(WIDGET)).renderModel(model);
    this.hold(new Widget({ node: stillOf(model.data as Record<string, string>) }));
    // After a reload of the page, ipywidgets takes up a running kernel's widgets with no signal.
    this.timer = setInterval(
      () => this.isLive(model) && this.renderModel(model),
      LOOK_AGAIN_MILLISECONDS,
    );
  }

  dispose(): void {
    clearInterval(this.timer);
    super.dispose();
  }

  private isLive({ data, trusted }: IRenderMime.IMimeModel): boolean {
    const kernel = this.session.session?.kernel;
    const { model_id } = data[WIDGET] as unknown as WidgetView;
    // Of two notebooks on one kernel, the second cannot tell.
    return Boolean(trusted && kernel && (kernel.hasComm(model_id) || !kernel.handleComms));
  }

  private hold<Shown extends Widget>(shown: Shown): Shown {
    for (const before of [...this.widgets]) before.dispose();
    this.addWidget(shown);
    return shown;
  }
}

function stillOf(data: Record<string, string>): HTMLElement {
  const [png, svg] = [data["image/png"], data["image/svg+xml"]];
  const src = png
    ? `data:image/png;base64,${png}`
    : svg && `data:image/svg+xml,${encodeURIComponent(svg)}`;
  return h(
    "div",
    "wb-still",
    h("p", {}, HINT),
    h("pre", {}, data["text/plain"]),
    src && h("img", { src, alt: "The view's picture" }),
  );
}

type Notebook = IDocumentWidget<Widget & { rendermime: IRenderMimeRegistry }>;

export const viewOutputs: DocumentRegistry.WidgetExtension = {
  createNew(notebook, { sessionContext }) {
    const registry = (notebook as Notebook).content.rendermime;
    const createRenderer = () => new ViewOutput(registry, sessionContext);
    registry.addFactory({ safe: true, mimeTypes: [VIEW], createRenderer });
    // The registry chooses by type alone, and other widgets must stay with ipywidgets.
    const preferred = registry.preferredMimeType.bind(registry);
    registry.preferredMimeType = (bundle, safe) =>
      (bundle[WIDGET] as WidgetView | undefined)?.mlir_workbench ? VIEW : preferred(bundle, safe);
    return new DisposableDelegate(() => undefined);
  },
};
