/** What `workbench/views/stepper/stepper.py` answers. */

import type { Block, Tone } from "../front";
import type { Hunk } from "../ir/listing";

export interface Unfold {
  pane: number;
  label: string;
  unasked: boolean;
}

export interface PassRow {
  name: string;
  options: string;
  anchors: string[];
  state: "input" | "changed" | "unchanged" | "failed" | "running" | "waiting" | "not run";
  said: [severity: string, message: string][];
  unfolds: Unfold[];
  verdict?: "same" | "differs" | "faulted" | "not run";
  note?: string;
}

/** The selection, as a pane is told it. */
export interface At {
  stage: number;
  line: number | null;
  value: string | null;
  column?: number | null;
  word?: string | null;
  failed?: boolean;
}

export interface Outline {
  /** Counts the edits of the pipeline. */
  edition: number;
  name: string;
  pipeline: string;
  rows: PassRow[];
  startsAtFailure: boolean;
  report: { verdict: "same" | "differs" | "unknown"; firstBad: number | null } | null;
  panes: { title: string; fleeting: string[]; keepsClicks: boolean }[];
  grid: string;
  /** For an opened file: how many programs it holds, and why its RUN line was not followed. */
  file?: { programs: number; chosen: number; problem: string };
  /** In an offline page, the selections for which a pane's drawing was saved. */
  saved?: { title: string; at: At }[];
}

export interface Change {
  /** Null when it is the text before. */
  text: string | null;
  hunks: Hunk[];
}

export interface Substage extends Change {
  label: string;
  note: string;
  tone: Tone;
  lit: number[];
  detail: Block | null;
}

/** A row of the pass list: a pass, or one of its sub-stages. */
export interface Position {
  row: number;
  sub: number | null;
}

export function hasStage({ state }: PassRow): boolean {
  return state === "input" || state === "changed" || state === "unchanged";
}
