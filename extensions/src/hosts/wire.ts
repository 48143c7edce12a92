/** Puts the binary buffers of a reply back where `workbench/views/kit/wire.py` took them from. */

import type { Reply } from "./channel";

export interface NumberArray extends ArrayLike<number | bigint> {
  set(numbers: never, offset: number): void;
}

interface ArrayKind {
  new (length: number): NumberArray;
  new (buffer: ArrayBuffer): NumberArray;
}

export const ARRAYS: Record<string, ArrayKind> = {
  bool: Uint8Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  float32: Float32Array,
  float64: Float64Array,
};

/** The user stopped the work on an answer. */
export class Interrupted extends Error {}

export function decode<Answer>(reply: Reply, buffers: DataView[]): Answer {
  if (reply.error !== undefined) throw new (reply.interrupted ? Interrupted : Error)(reply.error);
  const restore = (value: unknown): unknown => {
    if (value === null || typeof value !== "object") return value;
    if (Array.isArray(value)) return value.map(restore);
    if (!("$buffer" in value)) {
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, restore(item)]));
    }
    const { $buffer, kind } = value as { $buffer: number; kind: string };
    const { buffer, byteOffset, byteLength } = buffers[$buffer] as DataView<ArrayBuffer>;
    const bytes = buffer.slice(byteOffset, byteOffset + byteLength);
    return kind === "text" ? new TextDecoder().decode(bytes) : new ARRAYS[kind](bytes);
  };
  return restore(reply.result) as Answer;
}
