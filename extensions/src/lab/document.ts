/** A `.mlir` file's editor beside its stages, with no notebook. It is lowered again as you type. */

import { CodeEditorWrapper, type IEditorServices } from "@jupyterlab/codeeditor";
import { ABCWidgetFactory, type DocumentRegistry, DocumentWidget } from "@jupyterlab/docregistry";
import type { ServiceManager } from "@jupyterlab/services";
import { SplitPanel } from "@lumino/widgets";
import { StagesPanel } from "./stagesPanel";

export const MIME = "text/x-mlir";
const EDITOR_AND_STAGES = [1, 2];

export class StepperFactory extends ABCWidgetFactory<DocumentWidget, DocumentRegistry.ICodeModel> {
  constructor(
    private services: ServiceManager.IManager,
    private editors: IEditorServices,
    name: string,
  ) {
    super({ name, fileTypes: ["mlir"] });
  }

  protected createNewWidget(context: DocumentRegistry.CodeContext): DocumentWidget {
    const content = new SplitPanel({ spacing: 3 });
    content.addClass("wb-opened-file");
    content.addWidget(this.editorOf(context));
    content.addWidget(new StagesPanel(this.services, context));
    content.setRelativeSizes(EDITOR_AND_STAGES);
    return new DocumentWidget({ context, content });
  }

  private editorOf({ model }: DocumentRegistry.CodeContext): CodeEditorWrapper {
    const { factoryService } = this.editors;
    model.mimeType = MIME;
    const wrapper = new CodeEditorWrapper({
      model,
      factory: (options) => factoryService.newDocumentEditor(options),
      editorOptions: { config: { lineNumbers: true, lineWrap: true } },
    });
    // JupyterLab binds undo only for the editors that it makes itself.
    wrapper.node.addEventListener("keydown", (event) => {
      if (!(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "z") return;
      wrapper.editor[event.shiftKey ? "redo" : "undo"]();
      event.preventDefault();
    });
    return wrapper;
  }
}
