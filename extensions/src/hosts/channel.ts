/** Questions and answers over an ipywidget's custom messages. */

import type { Kernel } from "@jupyterlab/services";

export interface Reply {
  id?: string;
  changed?: boolean;
  /** The id of a question that is taking long, and how far its answer is. */
  task?: string;
  progress?: string;
  result?: unknown;
  error?: string;
  interrupted?: boolean;
}

/** The part of anywidget's model that is used here. */
export interface Model {
  get(name: string): unknown;
  set(name: string, value: unknown): void;
  save_changes(): void;
  send(content: unknown, callbacks: undefined, buffers: ArrayBuffer[]): void;
  on(event: string, listener: (reply: Reply, buffers: DataView[]) => void): void;
  widget_manager?: { kernel?: Kernel.IKernelConnection | null };
}

export type Request = (
  method: string,
  parameters: object,
  buffers?: ArrayBuffer[],
) => Promise<[Reply, DataView[]]>;

export function channel(model: Model): Request {
  const waiting = new Map<string, (answer: [Reply, DataView[]]) => void>();
  model.on("msg:custom", (reply, buffers) => {
    waiting.get(reply.id ?? "")?.([reply, buffers]);
    waiting.delete(reply.id ?? "");
  });
  return (method, parameters, buffers = []) =>
    new Promise((resolve) => {
      // Every view of this widget, in every browser tab, hears each reply.
      const id = Math.random().toString(36);
      waiting.set(id, resolve);
      model.send({ id, method, parameters }, undefined, buffers);
    });
}
