/** The JupyterLab extension: highlighting, "Open with MLIR Workbench", and the course's card. */

import {
  ILayoutRestorer,
  type JupyterFrontEnd,
  type JupyterFrontEndPlugin,
} from "@jupyterlab/application";
import { WidgetTracker } from "@jupyterlab/apputils";
import { IEditorServices } from "@jupyterlab/codeeditor";
import {
  EditorExtensionRegistry,
  IEditorExtensionRegistry,
  IEditorLanguageRegistry,
} from "@jupyterlab/codemirror";
import type { DocumentWidget } from "@jupyterlab/docregistry";
import { IFileBrowserFactory } from "@jupyterlab/filebrowser";
import { ILauncher } from "@jupyterlab/launcher";
import type { Kernel } from "@jupyterlab/services";
import { LabIcon } from "@jupyterlab/ui-components";
import { shared } from "../hosts/shared";
import { MIME, StepperFactory } from "./document";
import { mlir, mlirCells } from "./language";
import { viewOutputs } from "./outputs";
import { evaluate, startPython } from "./python";

const NAME = "MLIR Workbench";
const OPEN = "mlir-workbench:open";
const COURSE = "mlir-workbench:course";

const icon = new LabIcon({
  name: "mlir-workbench:icon",
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16" width="16">
    <path fill="#4477aa" d="M1 1h4v4H1zM6 1h4v4H6zM1 6h4v4H1z"/>
    <path fill="#ee8866" d="M11 1h4v4h-4zM6 6h4v4H6zM1 11h4v4H1z"/>
    <path fill="#44bb99" d="M11 6h4v4h-4zM6 11h4v4H6zM11 11h4v4h-4z"/></svg>`,
});

const highlighting: JupyterFrontEndPlugin<void> = {
  id: "mlir-workbench:highlighting",
  description: "Highlights .mlir files and %%mlir cells.",
  autoStart: true,
  requires: [IEditorLanguageRegistry, IEditorExtensionRegistry],
  activate(_, languages: IEditorLanguageRegistry, extensions: IEditorExtensionRegistry) {
    languages.addLanguage({ name: "MLIR", mime: MIME, extensions: ["mlir"], support: mlir });
    extensions.addExtension({
      name: "mlir-workbench:cells",
      factory: ({ inline, model }) =>
        inline
          ? EditorExtensionRegistry.createImmutableExtension(
              mlirCells(model.sharedModel.getSource()),
            )
          : null,
    });
  },
};

const files: JupyterFrontEndPlugin<void> = {
  id: "mlir-workbench:files",
  description: "Opens a .mlir file in the stepper.",
  autoStart: true,
  requires: [IEditorServices],
  optional: [IFileBrowserFactory, ILayoutRestorer],
  activate(
    app: JupyterFrontEnd,
    editors: IEditorServices,
    browsers: IFileBrowserFactory | null,
    restorer: ILayoutRestorer | null,
  ) {
    app.docRegistry.addFileType({
      name: "mlir",
      displayName: "MLIR",
      extensions: [".mlir"],
      mimeTypes: [MIME],
      icon,
    });
    const factory = new StepperFactory(app.serviceManager, editors, NAME);
    const tracker = new WidgetTracker<DocumentWidget>({ namespace: "mlir-workbench" });
    factory.widgetCreated.connect((_, widget) => {
      widget.title.icon = icon;
      widget.context.pathChanged.connect(() => void tracker.save(widget), widget);
      void tracker.add(widget);
    });
    void restorer?.restore(tracker, {
      command: "docmanager:open",
      args: ({ context }) => ({ path: context.path, factory: NAME }),
      name: ({ context }) => context.path,
    });
    app.docRegistry.addWidgetFactory(factory);
    app.commands.addCommand(OPEN, {
      label: `Open with ${NAME}`,
      icon,
      async execute() {
        for (const { path } of browsers?.tracker.currentWidget?.selectedItems() ?? []) {
          if (path.endsWith(".mlir"))
            await app.commands.execute("docmanager:open", { path, factory: NAME });
        }
      },
    });
    app.contextMenu.addItem({
      command: OPEN,
      selector: '.jp-DirListing-item[data-file-type="mlir"]',
      rank: 1,
    });
  },
};

const course: JupyterFrontEndPlugin<void> = {
  id: "mlir-workbench:course",
  description: "Adds the course to the launcher.",
  autoStart: true,
  optional: [ILauncher],
  activate(app: JupyterFrontEnd, launcher: ILauncher | null) {
    app.commands.addCommand(COURSE, {
      label: "MLIR course",
      caption: "Open the map of the MLIR Workbench course, in a copy that you may edit",
      icon,
      async execute() {
        const session = await startPython(app.serviceManager, "mlir-workbench-course", NAME);
        const kernel = session.kernel as Kernel.IKernelConnection;
        const copying = evaluate(
          kernel,
          "from workbench.course import copy_course",
          "copy_course().as_posix()",
        );
        const path = await copying.finally(() => session.shutdown());
        return app.commands.execute("docmanager:open", { path });
      },
    });
    launcher?.add({ command: COURSE, category: "Notebook", rank: 100 });
  },
};

const views: JupyterFrontEndPlugin<void> = {
  id: "mlir-workbench:views",
  description: "Has the widgets' code ready, so that no kernel needs to send it.",
  autoStart: true,
  activate: () => void (shared.views ??= import("../views")),
};

const outputs: JupyterFrontEndPlugin<void> = {
  id: "mlir-workbench:outputs",
  description: "Shows a view's saved text and picture where its kernel is gone.",
  autoStart: true,
  activate: (app) => void app.docRegistry.addWidgetExtension("Notebook", viewOutputs),
};

export default [views, outputs, highlighting, files, course];
