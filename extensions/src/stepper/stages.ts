/** The text and changes of every stage, fetched ahead so that stepping needs no round trip. */

import type { Host } from "../front";
import { GONE } from "../hosts/kernel";
import { Interrupted } from "../hosts/wire";
import { type Hunk, linesOf, Listing } from "../ir/listing";
import type { Change, Position, Substage, Unfold } from "./types";

const MOST_PREFETCHED_CHARACTERS = 400e6;
const SETTLED_MILLISECONDS = 120;

/** One text, and how it came from the one before. */
export class Revision {
  readonly lines: string[];
  readonly hunks: Hunk[];
  readonly added: number;
  readonly removed: number;
  private whole?: Listing;
  private changes?: Listing;

  constructor(
    { text, hunks }: Change,
    private before: string[],
  ) {
    this.lines = text === null ? before : linesOf(text);
    this.hunks = hunks;
    this.added = hunks.reduce((sum, hunk) => sum + hunk[3] - hunk[2], 0);
    this.removed = hunks.reduce((sum, hunk) => sum + hunk[1] - hunk[0], 0);
  }

  listing(withChanges: boolean): Listing {
    if (!withChanges || !this.hunks.length) return (this.whole ??= new Listing(this.lines));
    return (this.changes ??= new Listing(this.lines, this.before, this.hunks));
  }

  /** Where a line of the text before is in this one, or the reverse; null if it was rewritten. */
  follow(line: number, backwards: boolean): number | null {
    let shift = 0;
    for (const hunk of this.hunks) {
      const [from, to, otherFrom, otherTo] = backwards
        ? [hunk[2], hunk[3], hunk[0], hunk[1]]
        : hunk;
      if (line <= from) break;
      if (line <= to) return to - from === otherTo - otherFrom ? line + otherFrom - from : null;
      shift = otherTo - to;
    }
    return line + shift;
  }
}

export interface Unfolded {
  pane: number;
  /** Absent while they are being worked out. */
  steps?: (Substage & { revision: Revision })[];
  error?: string;
}

export class Stages {
  readonly unfolded = new Map<number, Unfolded>();
  readonly errors = new Map<number, string>();
  /** Why fetching has stopped short, until a stage is wanted again. */
  halt?: string;
  /** How many ops a stage has, and how that changed. Asked for last, and only where one stops. */
  readonly counts = new Map<number, string>();
  private readonly changes = new Map<number, Change>();
  private readonly revisions = new Map<number, Revision>();
  private count = 0;
  private wanted = 0;
  private characters = 0;
  private fetching = false;
  private countsTimer = 0;

  constructor(
    private host: Host,
    private onArrival: () => void,
  ) {}

  /** Fetches what is missing of `count` stages, nearest to `wanted` first. */
  want(wanted: number, count: number): void {
    [this.wanted, this.count] = [wanted, count];
    if (!this.fetching) void this.fetchAll();
  }

  /** Fetches all that is needed to show that stage. */
  async fetchFor(row: number): Promise<void> {
    for (let stage; (stage = this.missingFor(row)) !== undefined;) await this.fetch(stage);
  }

  close(): void {
    this.count = 0;
    this.onArrival = () => undefined;
  }

  /** Whether that stage is known to read the same as the one before. */
  isUnchanged(stage: number): boolean {
    return this.changes.get(stage)?.text === null;
  }

  at({ row, sub }: Position): Revision | undefined {
    if (sub !== null) return this.unfolded.get(row)?.steps?.[sub]?.revision;
    if (!this.revisions.has(row) && this.missingFor(row) === undefined) {
      const change = this.changes.get(row) as Change;
      this.revisions.set(row, new Revision(change, row ? this.linesOf(row - 1) : []));
    }
    return this.revisions.get(row);
  }

  async unfold(row: number, { pane }: Unfold): Promise<void> {
    const unfolded: Unfolded = { pane };
    this.unfolded.set(row, unfolded);
    try {
      const steps = await this.host.ask<Substage[]>("substages", { stage: row, pane });
      const given = Math.max(0, row - 1);
      await this.fetchFor(given);
      let before = this.linesOf(given);
      unfolded.steps = steps.map((step) => {
        const revision = new Revision(step, before);
        before = revision.lines;
        return { ...step, revision };
      });
    } catch (error) {
      unfolded.error = (error as Error).message;
    }
    this.onArrival();
  }

  private linesOf(stage: number): string[] {
    const known = this.revisions.get(stage)?.lines;
    const text = this.changes.get(stage)?.text;
    return known ?? (typeof text === "string" ? linesOf(text) : this.linesOf(stage - 1));
  }

  /** A stage is shown against the last text before it, so it needs all back to that one. */
  private missingFor(row: number): number | undefined {
    for (let stage = row; stage >= 0; stage--) {
      const change = this.changes.get(stage);
      if (!change) return stage;
      if (stage < row && change.text !== null) return undefined;
    }
    return undefined;
  }

  private next(): number | undefined {
    const { wanted, count } = this;
    const reach = this.characters < MOST_PREFETCHED_CHARACTERS ? count : 2;
    const near = Array.from({ length: reach }, (_, distance) => [
      wanted + distance,
      wanted - distance,
    ]);
    return near
      .flat()
      .filter((row) => row >= 0 && row < count)
      .map((row) => this.missingFor(row))
      .find((stage) => stage !== undefined);
  }

  private async fetch(index: number): Promise<void> {
    const change = await this.host.ask<Change>("stage", { index }).catch((error: Error) => {
      if (error instanceof Interrupted || error.message === GONE) throw error;
      this.errors.set(index, error.message);
      return { text: "", hunks: [] };
    });
    this.characters += change.text?.length ?? 0;
    this.changes.set(index, change);
  }

  private async fetchAll(): Promise<void> {
    [this.fetching, this.halt] = [true, undefined];
    for (let stage; !this.halt && (stage = this.next()) !== undefined; this.onArrival())
      await this.fetch(stage).catch((error: Error) => (this.halt = error.message));
    this.fetching = false;
    clearTimeout(this.countsTimer);
    this.countsTimer = setTimeout(() => this.fetchCounts(this.wanted), SETTLED_MILLISECONDS);
  }

  private async fetchCounts(index: number): Promise<void> {
    if (this.counts.has(index) || index >= this.count) return;
    this.counts.set(index, "");
    this.counts.set(index, await this.host.ask<string>("counts", { index }).catch(() => ""));
    this.onArrival();
  }
}
