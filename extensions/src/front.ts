/** What a front is, and how one is found: each is a file of `fronts/`. */

import { h } from "./dom";

export type Tone = "plain" | "muted" | "good" | "warn" | "bad";
export type Controls = Record<string, unknown>;

/** Carries questions and state between a front and its view: a kernel, or an offline page. */
export interface Host {
  live: boolean;
  ask<Answer>(method: string, parameters?: object): Promise<Answer>;
  /** Asks with the bytes of a file, of any size, as the parameter `content`. */
  sendFile(method: string, parameters: object, content: Blob): Promise<unknown>;
  get<Value>(name: string): Value;
  set(state: Record<string, unknown>): void;
  /** `name` is a part of the state, or "subject" for news from the view. */
  watch(name: string, listener: () => void): void;
  watchStatus(listener: (status: Status) => void): void;
  dispose?(): void;
}

export interface Status {
  /** The kernel was restarted or shut down, so nothing more will be answered. */
  isGone: boolean;
  /** By the id that stops it, how far each long task is. */
  tasks: Map<string, string>;
}

export interface Go {
  stage?: number | null;
  /** 0 selects none. */
  line?: number | null;
  value?: string | null;
  pane?: string | null;
}

export interface Lit {
  lines: Record<string, number[]>;
  tone: Tone;
  reveal: boolean;
}

export interface Context {
  host: Host;
  /** Sets controls of the view or pane, which is then drawn again. */
  control(name: string, value: unknown): void;
  /** Moves the stepper's selection. */
  go(to: Go): void;
  /** Lights up lines in the stepper, in place of what `owner` lit before. */
  light(owner: object, lit: Lit | null): void;
}

export interface Shown<Data> {
  element: HTMLElement;
  update(data: Data): void;
  dispose?(): void;
}

export type Front<Data> = (context: Context) => Shown<Data>;

export interface Block {
  front: string;
}

declare function require(path: string): { default: Front<Block> };

/** A place for one block. A block of the same kind updates it, so focus and zoom survive. */
export class Slot {
  element: HTMLElement = h("span", { hidden: true });
  private front?: string;
  private shown?: Shown<Block>;

  constructor(private context: Context) {}

  show(block: Block | null): void {
    if (block?.front !== this.front) {
      this.dispose();
      this.front = block?.front;
      // esbuild bundles every file that this pattern can name.
      this.shown = block ? require(`./fronts/${block.front}.ts`).default(this.context) : undefined;
      const element = this.shown?.element ?? h("span", { hidden: true });
      this.element.replaceWith(element);
      this.element = element;
    }
    if (block) this.shown?.update(block);
  }

  dispose(): void {
    this.shown?.dispose?.();
  }
}
