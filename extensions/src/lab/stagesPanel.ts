/** The stages of an open file. Its kernel holds nothing that a new one could not be told again. */

import type { DocumentRegistry } from "@jupyterlab/docregistry";
import type { Kernel, ServiceManager, Session } from "@jupyterlab/services";
import { Widget } from "@lumino/widgets";
import { fill, h } from "../dom";
import type { Host } from "../front";
import { channel } from "../hosts/channel";
import { watchKernelEnd } from "../hosts/kernelEnd";
import { openView, type State } from "./fileModel";
import { comesBack, startPython } from "./python";

const TYPING_PAUSE_MILLISECONDS = 300;
/** The names of the sessions that this page's panels use. */
const sessionsInUse = new Set<string>();

/** One stay on one kernel process. */
interface Connection {
  host?: Host;
  cleanUps: (() => void)[];
}

export class StagesPanel extends Widget {
  private readonly state: State;
  private sessionPath = "";
  private session?: Promise<Session.ISessionConnection>;
  private connection?: Connection;
  private typingTimer = 0;
  private sent?: string;
  private isSending = false;

  constructor(
    private services: ServiceManager.IManager,
    private context: DocumentRegistry.Context,
  ) {
    super();
    this.addClass("wb-document");
    this.state = JSON.parse(sessionStorage.getItem(this.storageKey) ?? "{}");
    context.model.contentChanged.connect(this.onTyping, this);
    context.pathChanged.connect(this.onMove, this);
    void this.connect();
  }

  dispose(): void {
    if (this.isDisposed) return;
    clearTimeout(this.typingTimer);
    this.disconnect();
    this.endSession();
    sessionStorage.removeItem(this.storageKey);
    super.dispose();
  }

  private get storageKey(): string {
    return `mlir-workbench:${this.context.path}`;
  }

  private remember(): void {
    sessionStorage.setItem(this.storageKey, JSON.stringify(this.state));
  }

  private onTyping(): void {
    clearTimeout(this.typingTimer);
    const lower = () => void (this.connection ? this.sendText() : this.connect());
    this.typingTimer = setTimeout(lower, TYPING_PAUSE_MILLISECONDS);
  }

  /** A RUN line may name files near its own, so the kernel has to be in the file's folder. */
  private onMove(): void {
    this.remember();
    this.endSession();
    void this.connect();
  }

  /** The path is the same after a reload of the page, which then finds its kernel again. */
  private startSession(): Promise<Session.ISessionConnection> {
    const { localPath } = this.context;
    let copy = 1;
    while (sessionsInUse.has((this.sessionPath = `${localPath}.workbench-${copy}`))) copy++;
    sessionsInUse.add(this.sessionPath);
    return startPython(this.services, this.sessionPath, `MLIR Workbench: ${localPath}`);
  }

  private endSession(): void {
    sessionsInUse.delete(this.sessionPath);
    // It may have been shut down already, or never have started.
    this.session?.then((session) => session.shutdown()).catch(() => undefined);
    [this.session, this.sessionPath] = [undefined, ""];
  }

  private async connect(): Promise<void> {
    this.disconnect();
    const connection: Connection = (this.connection = { cleanUps: [] });
    this.say("Starting Python…");
    try {
      const [session, views] = await Promise.all([
        (this.session ??= this.startSession()),
        import("../views"),
        this.context.ready,
      ]);
      if (connection !== this.connection) return;
      const kernel = session.kernel as Kernel.IKernelConnection;
      const model = await openView(kernel, this.state, () => this.remember());
      if (connection !== this.connection) return;
      const host = (connection.host = new views.KernelHost(model, channel(model)));
      model.on("comm:close", () => {
        if (connection !== this.connection) return;
        this.session = undefined; // it is that tab's now
        this.stop("This file was opened in another tab.");
      });
      connection.cleanUps.push(
        watchKernelEnd(kernel, (process) => this.onKernelEnd(kernel, process)),
        views.mount(this.node, host, "file"),
      );
      await this.sendText();
    } catch (error) {
      if (connection === this.connection) this.stop((error as Error).message);
    }
  }

  private disconnect(): void {
    for (const cleanUp of this.connection?.cleanUps ?? []) cleanUp();
    this.connection = this.sent = undefined;
  }

  private async onKernelEnd(kernel: Kernel.IKernelConnection, process?: string): Promise<void> {
    this.disconnect();
    const waiting: Connection = (this.connection = { cleanUps: [] });
    this.say("Python has stopped…");
    const isBack = await comesBack(kernel, process);
    if (waiting !== this.connection) return;
    if (isBack) void this.connect();
    else this.stop("Python was shut down.");
  }

  private stop(reason: string): void {
    this.disconnect();
    this.endSession();
    const onclick = () => void this.connect();
    const className = "jp-mod-styled jp-mod-accept";
    this.say(reason, h("button", { type: "button", className, onclick }, "Start again"));
  }

  private say(text: string, way?: HTMLElement): void {
    fill(this.node, h("div", "wb-no-kernel", h("pre", {}, text), way));
  }

  /** One text is on its way at a time, and of those typed meanwhile only the last is sent. */
  private async sendText(): Promise<void> {
    if (this.isSending) return;
    this.isSending = true;
    const { context } = this;
    for (let host; (host = this.connection?.host) && this.sent !== context.model.toString();) {
      const name = context.localPath.split("/").pop();
      const content = new Blob([(this.sent = context.model.toString())]);
      await host.sendFile("open", { name }, content).catch(() => undefined); // the view says why
    }
    this.isSending = false;
  }
}
