/** The pipeline's text, edited in place, with completion of pass names and their options. */

import {
  acceptCompletion,
  autocompletion,
  type CompletionContext,
  type CompletionResult,
} from "@codemirror/autocomplete";
import { history, historyKeymap, standardKeymap } from "@codemirror/commands";
import { EditorState } from "@codemirror/state";
import { EditorView, keymap, placeholder } from "@codemirror/view";
import { h } from "../dom";
import type { Host } from "../front";

interface PassInfo {
  name: string;
  description: string;
  options: Record<string, string>;
}

export class PipelineEditor {
  readonly element = h("div", "wb-ir wb-pipeline");
  private readonly view: EditorView;
  private passes?: Promise<PassInfo[]>;

  constructor(
    private host: Host,
    run: () => void,
  ) {
    const extensions = [
      autocompletion({ override: [(context) => this.complete(context)], icons: false }),
      keymap.of([
        { key: "Enter", run: () => (run(), true), shift: () => (run(), true) },
        { key: "Tab", run: acceptCompletion },
        ...standardKeymap,
        ...historyKeymap,
      ]),
      [history(), EditorView.lineWrapping, EditorState.readOnly.of(!host.live)],
      placeholder(host.live ? "Type passes, such as canonicalize,cse, and press Enter" : ""),
      EditorView.contentAttributes.of({ "aria-label": "Pipeline" }),
    ];
    this.view = new EditorView({ parent: this.element, root: document, extensions });
  }

  get text(): string {
    return this.view.state.doc.toString();
  }

  set text(insert: string) {
    const changes = { from: 0, to: this.view.state.doc.length, insert };
    if (insert !== this.text) this.view.dispatch({ changes, selection: { anchor: insert.length } });
  }

  dispose(): void {
    this.view.destroy();
  }

  private async complete(context: CompletionContext): Promise<CompletionResult | null> {
    const before = context.state.sliceDoc(0, context.pos);
    const word = (context.matchBefore(/\w[\w-]*/)?.text ?? "").length;
    const inOptions = /(\w[\w-]*)\{(?:[^{}]*\s)?[\w-]*$/.exec(before);
    const isInValue = !inOptions && /\{[^}]*$/.test(before);
    if (isInValue || (!word && !inOptions && !context.explicit)) return null;
    const passes = await (this.passes ??= this.host.ask<PassInfo[]>("passes"));
    const found = { from: context.pos - word, validFor: /^[\w-]*$/ };
    if (inOptions) {
      const options = Object.entries(
        passes.find(({ name }) => name === inOptions[1])?.options ?? {},
      );
      return {
        ...found,
        options: options.map(([label, detail]) => ({ label, detail, apply: `${label}=` })),
      };
    }
    const info =
      ({ description, options }: PassInfo) =>
      () =>
        h(
          "div",
          "wb-explanation",
          description,
          ...Object.entries(options).map(([name, text]) =>
            h("div", {}, h("b", {}, name), ` ${text}`),
          ),
        );
    return {
      ...found,
      options: passes.map((pass) => ({
        label: pass.name,
        detail: pass.description,
        info: info(pass),
      })),
    };
  }
}
