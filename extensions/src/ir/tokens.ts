/** Splits MLIR into tokens, a line at a time. The widgets and the JupyterLab editor both use it. */

export type Kind =
  | "comment"
  | "string"
  | "value"
  | "block"
  | "symbol"
  | "attribute"
  | "type"
  | "number"
  | "op"
  | "keyword"
  | "word";

const ELEMENT = String.raw`(?:[su]?i\d+|bf16|tf32|f\d+\w*|index)\b`;
const PATTERNS: [Kind, RegExp][] = [
  ["comment", /\/\/.*/],
  ["op", /"\w+\.[\w.]+"(?=\()/],
  ["string", /"[^"\\]*(?:\\.[^"\\]*)*"?/],
  ["value", /%[\w$.-]+(?:#\d+)?/],
  ["block", /\^[\w$.-]+/],
  ["symbol", /@[\w$.-]+/],
  ["attribute", /#[\w$.]+/],
  ["type", new RegExp(String.raw`(?:(?:\d+|\?|\*|\[\d+\])x)*(?:![\w$.]+|${ELEMENT})`)],
  ["type", /(?:vector|memref|tensor|complex|tuple)(?=<)/],
  ["number", /0x[\da-fA-F]+\b|-?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?|(?:true|false)\b/],
  ["op", /[a-z_]\w*\.[\w.]+|(?:module|return|call)\b/],
  ["keyword", /(?:ins|outs|to|step|into|iter_args|else|attributes|private|kernel|dense|loc)\b/],
  ["keyword", /(?:affine_map|affine_set|strided|array|floordiv|ceildiv|mod)\b/],
  ["word", /[A-Za-z_][\w$.]*/],
];

const TOKEN = new RegExp(PATTERNS.map(([, pattern]) => `(${pattern.source})`).join("|"), "g");

export interface Token {
  kind: Kind;
  text: string;
  from: number;
  to: number;
}

/** The first token that starts at or after `from`. */
export function nextToken(line: string, from: number): Token | null {
  TOKEN.lastIndex = from;
  const match = TOKEN.exec(line);
  if (!match) return null;
  const [kind] = PATTERNS[match.findIndex((group, at) => at > 0 && group !== undefined) - 1];
  return { kind, text: match[0], from: match.index, to: TOKEN.lastIndex };
}

export function* tokensOf(line: string): Generator<Token> {
  for (let token = nextToken(line, 0); token; token = nextToken(line, token.to)) yield token;
}
