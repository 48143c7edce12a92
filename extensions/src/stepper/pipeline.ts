/** The pipeline's text, edited in place, with completion of pass names and their options. */

import {
  acceptCompletion,
  autocompletion,
  closeCompletion,
  type CompletionContext,
  completionKeymap,
  type CompletionResult,
} from "@codemirror/autocomplete";
import { history, historyKeymap, standardKeymap } from "@codemirror/commands";
import { EditorState, Prec } from "@codemirror/state";
import { EditorView, keymap, placeholder } from "@codemirror/view";
import { h } from "../dom";
import type { Host } from "../front";

interface PassInfo {
  name: string;
  description: string;
  options: Record<string, string>;
}

/** The box shrinks to one line only once the click that left it has landed. */
const CLICK_MILLISECONDS = 400;

export class PipelineEditor {
  readonly element = h("div", "wb-ir wb-pipeline");
  private readonly view: EditorView;
  private passes?: Promise<PassInfo[]>;
  /** The pipeline of the stages on screen, and the text that was last sent to become it. */
  private shown = "";
  private submitted?: string;

  constructor(
    private host: Host,
    onInput: () => void,
    run: () => void,
  ) {
    // Enter never takes a completion, which would turn a typo into some other pass.
    const enter = (view: EditorView) => (closeCompletion(view), run(), true);
    const override = [(context: CompletionContext) => this.complete(context)];
    const extensions = [
      autocompletion({ override, icons: false, defaultKeymap: false, interactionDelay: 0 }),
      Prec.highest(
        keymap.of([
          { key: "Enter", run: enter, shift: enter },
          { key: "Tab", run: acceptCompletion },
          ...completionKeymap,
        ]),
      ),
      keymap.of([...standardKeymap, ...historyKeymap]),
      EditorView.updateListener.of(({ docChanged }) => docChanged && onInput()),
      [history(), EditorView.lineWrapping, EditorState.readOnly.of(!host.live)],
      placeholder(host.live ? "Type passes, such as canonicalize,cse, and press Enter" : ""),
      EditorView.contentAttributes.of({ "aria-label": "Pipeline" }),
    ];
    this.view = new EditorView({ parent: this.element, root: document, extensions });
    const follow = () => this.element.classList.toggle("wb-open", this.view.hasFocus);
    this.element.addEventListener("focusin", follow);
    this.element.addEventListener("focusout", () => setTimeout(follow, CLICK_MILLISECONDS));
  }

  get isEdited(): boolean {
    return this.text !== this.shown;
  }

  submit(): string {
    return (this.submitted = this.text);
  }

  /** Text that was typed and not yet submitted stays. */
  show(pipeline: string): void {
    const isDraft = this.isEdited && this.text !== this.submitted;
    [this.shown, this.submitted] = [pipeline, undefined];
    if (isDraft || pipeline === this.text) return;
    const changes = { from: 0, to: this.view.state.doc.length, insert: pipeline };
    this.view.dispatch({ changes, selection: { anchor: pipeline.length } });
  }

  private get text(): string {
    return this.view.state.doc.toString();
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
    this.passes ??= this.host
      .ask<PassInfo[]>("passes")
      .catch(() => ((this.passes = undefined), []));
    const passes = await this.passes;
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
