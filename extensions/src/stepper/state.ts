/** Where the user of a stepper looks. `workbench/views/stepper/state.py` is the other side of it. */

import type { Controls, Host } from "../front";
import type { At } from "./types";

export interface State {
  at: At;
  /** The selected sub-stage, and the pane that unfolded its pass. */
  inside: { sub: number; pane: number } | null;
  pane: string | null;
  /** Those of each pane, by its title. */
  controls: Record<string, Controls>;
  /** Whether the pane stands beside the IR, and not under it. */
  beside: boolean;
}

type Place = Pick<At, "column" | "word" | "failed"> & Partial<Pick<State, "inside" | "beside">>;

export const NOWHERE: At = { stage: 0, line: null, value: null };

export function blankState(): State {
  return { at: NOWHERE, inside: null, pane: null, controls: {}, beside: false };
}

export function readState(host: Host): State {
  const { inside = null, beside = false, ...rest } = host.get<Place>("place");
  return {
    at: { stage: host.get("stage"), line: host.get("line"), value: host.get("value"), ...rest },
    inside,
    pane: host.get("pane"),
    controls: host.get("controls"),
    beside,
  };
}

/** The state as Python holds it: what users may observe is set apart. */
export function traitsOf({ at, inside, pane, controls, beside }: State): Record<string, unknown> {
  const { stage, line, value, ...rest } = at;
  return { stage, line, value, pane, controls, place: { ...rest, inside, beside } };
}

export function writeState(host: Host, state: State): void {
  host.set(traitsOf(state));
}
