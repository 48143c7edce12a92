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
  /** It failed by itself, and was not stopped. */
  isBug?: boolean;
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

export interface Tab {
  title: string;
  /** The controls that are dropped whenever the selection moves. */
  fleeting: string[];
  /** Those that outlast a step to another stage, but not a click in the IR. */
  untilClick: string[];
  keepsClicks: boolean;
  followsSelection: boolean;
}

/** The function and the launch, as typed. */
export interface Launch {
  entry: string;
  grid: string;
  block: string;
}

export interface Entries {
  functions: string[];
  hasKernel: boolean;
}

export interface Outline {
  /** Changes with the stages: at each edit of the pipeline or the file. */
  edition: number;
  /** Changes with all that the panes draw from: also with the launch and the verdict. */
  version: number;
  name: string;
  pipeline: string;
  launch: Launch;
  rows: PassRow[];
  report: {
    verdict: "same" | "differs" | "unknown";
    firstBad: number | null;
    summary: string;
  } | null;
  panes: Tab[];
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
