/** The host of a view whose Python side runs in a kernel. */

import type { Host, Status } from "../front";
import type { Model, Reply, Request } from "./channel";
import { watchKernelEnd } from "./kernelEnd";
import { type Recording, recordingOf } from "./recording";
import { decode } from "./wire";

export const GONE = "The kernel that made this view is gone. Run its cell again.";
/** Jupyter drops the kernel's connection on a message of over 10 MiB. */
const MESSAGE_BYTES = 4 * 2 ** 20;

export class KernelHost implements Host {
  readonly live = true;
  private status: Status = { isGone: false, tasks: new Map() };
  private readonly statusListeners: ((status: Status) => void)[] = [];
  private readonly refusals = new Set<(error: Error) => void>();
  private opening?: Promise<Recording>;
  private sendingFile: Promise<unknown> = Promise.resolve();
  private isSetting = false;
  readonly dispose: () => void;

  constructor(
    private model: Model,
    private request: Request,
  ) {
    model.on("msg:custom", (reply) => this.hear(reply));
    const end = () => this.end();
    for (const event of ["comm_live_update", "comm:close"]) model.on(event, end);
    const kernel = model.widget_manager?.kernel;
    this.dispose = kernel?.iopubMessage ? watchKernelEnd(kernel, end) : () => undefined;
    const packed = model.get("_opening") as string;
    if (!packed) return;
    this.opening = recordingOf(packed);
    // Python drops the opening answers when they are out of date, or when it hears of this.
    model.on("change:_opening", () => (this.opening = undefined));
    this.send("$shown", {}).catch(() => undefined);
  }

  async ask<Answer>(method: string, parameters: object = {}): Promise<Answer> {
    const recorded = (await this.opening)?.answer<Answer>(method, parameters);
    return recorded ?? this.send<Answer>(method, parameters);
  }

  sendFile(method: string, parameters: object, content: Blob): Promise<unknown> {
    const send = async () => {
      let index = 0;
      for (let from = 0; from < content.size; from += MESSAGE_BYTES) {
        const part = await content.slice(from, from + MESSAGE_BYTES).arrayBuffer();
        await this.send("$part", { index: index++ }, [part]);
      }
      return this.send(method, { ...parameters, $parts: index });
    };
    return (this.sendingFile = this.sendingFile.then(send, send));
  }

  get<Value>(name: string): Value {
    return this.model.get(name) as Value;
  }

  set(state: Record<string, unknown>): void {
    if (this.status.isGone || isTooLong(state)) return;
    this.isSetting = true;
    for (const [name, value] of Object.entries(state)) this.model.set(name, value);
    this.isSetting = false;
    this.model.save_changes();
  }

  watch(name: string, listener: () => void): void {
    if (name === "subject") this.model.on("msg:custom", (reply) => reply.changed && listener());
    else this.model.on(`change:${name}`, () => this.isSetting || listener());
  }

  watchStatus(listener: (status: Status) => void): void {
    this.statusListeners.push(listener);
  }

  private async send<Answer>(method: string, parameters: object, buffers?: ArrayBuffer[]) {
    if (this.status.isGone) throw new Error(GONE);
    if (isTooLong(parameters)) throw new Error("That text is too long to send to the kernel.");
    const answer = await new Promise<[Reply, DataView[]]>((resolve, reject) => {
      this.refusals.add(reject);
      this.request(method, parameters, buffers)
        .then(resolve, () => this.end())
        .finally(() => this.refusals.delete(reject));
    });
    return decode<Answer>(...answer);
  }

  private hear({ id, task, progress }: Reply): void {
    const tasks = new Map(this.status.tasks);
    if (task && progress) tasks.set(task, progress);
    if (task || tasks.delete(id ?? "")) this.announce({ ...this.status, tasks });
  }

  private end(): void {
    if (this.status.isGone) return;
    this.announce({ isGone: true, tasks: new Map() });
    for (const refuse of this.refusals) refuse(new Error(GONE));
  }

  private announce(status: Status): void {
    this.status = status;
    for (const listener of this.statusListeners) listener(status);
  }
}

function isTooLong(message: object): boolean {
  return new Blob([JSON.stringify(message)]).size > MESSAGE_BYTES;
}
