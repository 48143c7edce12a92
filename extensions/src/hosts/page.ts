/** The host of an offline page, which holds the answers that `workbench/views/page.py` recorded. */

import type { Host } from "../front";
import type { Reply } from "./channel";
import { decode } from "./wire";

interface Recording {
  state: Record<string, unknown>;
  /** By question, the index of its answer. */
  questions: Record<string, number>;
  answers: [Reply, string[]][];
}

async function unpack(base64: string): Promise<Response> {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

function sorted(_: string, value: unknown): unknown {
  if (!value || typeof value !== "object" || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

export async function pageHost(packed: string): Promise<Host> {
  const { state, questions, answers }: Recording = await (await unpack(packed)).json();
  return {
    live: false,
    async ask(method, parameters = {}) {
      const answer = answers[questions[JSON.stringify([method, parameters], sorted)]];
      if (!answer) throw new Error("This was not saved in the page. It needs a running notebook.");
      const view = async (buffer: string) =>
        new DataView(await (await unpack(buffer)).arrayBuffer());
      return decode(answer[0], await Promise.all(answer[1].map(view)));
    },
    get: <Value>(name: string) => state[name] as Value,
    set: (changes) => void Object.assign(state, changes),
    watch: () => undefined,
  };
}
