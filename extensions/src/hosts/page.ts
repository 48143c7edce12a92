/** The host of an offline page, which has only the answers that `workbench/views/stepper/page.py` saved. */

import type { Host } from "../front";
import { recordingOf } from "./recording";

const NOT_SAVED = "That was not saved in this page. It needs a running notebook.";

export async function pageHost(packed: string): Promise<Host> {
  const { state, answer } = await recordingOf(packed);
  return {
    live: false,
    ask: (method, parameters = {}) =>
      answer(method, parameters) ?? Promise.reject(new Error(NOT_SAVED)),
    sendFile: () => Promise.reject(new Error(NOT_SAVED)),
    get: <Value>(name: string) => state[name] as Value,
    set: (changes) => void Object.assign(state, changes),
    watch: () => undefined,
    watchStatus: () => undefined,
  };
}
