/** The answers that `workbench/views/kit/precomputed.py` packed. */

import type { Reply } from "./channel";
import { decode } from "./wire";

interface Unpacked {
  state: Record<string, unknown>;
  /** By question, the index of its answer. */
  questions: Record<string, number>;
  answers: [Reply, string[]][];
}

export interface Recording {
  state: Record<string, unknown>;
  /** Undefined if that was not recorded. */
  answer<Answer>(method: string, parameters: object): Promise<Answer> | undefined;
}

function unpack(base64: string): Response {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

function sorted(_: string, value: unknown): unknown {
  if (!value || typeof value !== "object" || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

export async function recordingOf(packed: string): Promise<Recording> {
  const { state, questions, answers }: Unpacked = await unpack(packed).json();
  const view = async (buffer: string) => new DataView(await unpack(buffer).arrayBuffer());
  return {
    state,
    answer(method, parameters) {
      const found = answers[questions[JSON.stringify([method, parameters], sorted)]];
      return found && Promise.all(found[1].map(view)).then((buffers) => decode(found[0], buffers));
    },
  };
}
