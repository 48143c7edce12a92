/** The numbers of a large grid stay in the kernel. Those that are read are fetched, a page each. */

import type { Host } from "../front";
import { ARRAYS, type NumberArray } from "../hosts/wire";

/** What `workbench/views/kit/wire.py` sends in place of the array. */
export interface Remote {
  remote: number;
  kind: string;
  length: number;
}

const PAGE = 128;

export class RemoteNumbers {
  /** Zero where nothing has arrived. */
  readonly numbers: NumberArray;
  private readonly arrived = new Set<number>();
  private readonly wanted = new Set<number>();
  private asking = false;

  constructor(
    private host: Host,
    private source: Remote,
    private onArrival: () => void,
  ) {
    this.numbers = new ARRAYS[source.kind](source.length);
  }

  /** Whether that cell's number is here. If not, it is sent for. */
  has(cell: number): boolean {
    const page = Math.floor(cell / PAGE);
    if (this.arrived.has(page)) return true;
    this.wanted.add(page);
    if (!this.asking) void this.fetchWanted();
    return false;
  }

  private async fetchWanted(): Promise<void> {
    this.asking = true;
    await Promise.resolve(); // gathers the pages that one painting reads
    const pages = [...this.wanted];
    const spans = pages.map((page) => [page * PAGE, (page + 1) * PAGE]);
    const question = { remote: this.source.remote, spans };
    const parts = await this.host.ask<NumberArray[]>("$numbers", question).catch(() => []);
    parts.forEach((part, at) => {
      this.numbers.set(part as never, spans[at][0]);
      this.arrived.add(pages[at]);
    });
    this.wanted.clear(); // what is still in sight is asked for when it is drawn again
    this.asking = false;
    if (parts.length) this.onArrival();
  }
}
