/** Questions and answers over an ipywidget's custom messages. */

export interface Reply {
  id?: string;
  changed?: boolean;
  progress?: string;
  result?: unknown;
  error?: string;
}

/** The part of anywidget's model that is used here. */
export interface Model {
  get(name: string): unknown;
  set(name: string, value: unknown): void;
  save_changes(): void;
  send(content: unknown): void;
  on(event: string, listener: (reply: Reply, buffers: DataView[]) => void): void;
}

export type Request = (method: string, parameters: object) => Promise<[Reply, DataView[]]>;

export function channel(model: Model): Request {
  const waiting = new Map<string, (answer: [Reply, DataView[]]) => void>();
  model.on("msg:custom", (reply, buffers) => {
    waiting.get(reply.id ?? "")?.([reply, buffers]);
    waiting.delete(reply.id ?? "");
  });
  return (method, parameters) =>
    new Promise((resolve) => {
      // Every view of this widget, in every browser tab, hears each reply.
      const id = Math.random().toString(36);
      waiting.set(id, resolve);
      model.send({ id, method, parameters });
    });
}
