/** Asks for the outline whenever the kernel has news, and hands each one on, in order. */

import type { Host } from "../front";
import type { Outline, PassRow } from "./types";

export class OutlineFeed {
  private last?: Outline;
  private line: Promise<void> = Promise.resolve();
  private isQueued = false;
  private isDisposed = false;

  constructor(
    private host: Host,
    private receive: (outline: Outline | Error) => Promise<void>,
  ) {
    host.watch("subject", () => void this.refresh());
    host.watchStatus(({ isGone }) => isGone && this.refresh());
  }

  /** Resolves once an outline that was asked for after this call has been received. */
  refresh(): Promise<void> {
    if (this.isQueued || this.isDisposed) return this.line;
    this.isQueued = true;
    return (this.line = this.line.then(() => this.fetch()).catch(reportError));
  }

  dispose(): void {
    this.isDisposed = true;
  }

  private async fetch(): Promise<void> {
    this.isQueued = false;
    const outline = await this.host.ask<Outline>("outline").catch((error: Error) => error);
    if (this.isDisposed) return;
    if (!(outline instanceof Error)) this.last = outline;
    else if (this.last) await this.receive({ ...this.last, rows: this.last.rows.map(halted) });
    await this.receive(outline);
  }
}

/** With no word from the kernel, no pass is known to be running. */
function halted(pass: PassRow): PassRow {
  return ["running", "waiting"].includes(pass.state) ? { ...pass, state: "not run" } : pass;
}
