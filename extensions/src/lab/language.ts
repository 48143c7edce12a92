/** MLIR highlighting in JupyterLab's editors. */

import { LanguageSupport, StreamLanguage } from "@codemirror/language";
import { Compartment, EditorState, type Extension, Prec } from "@codemirror/state";
import { type Kind, nextToken } from "../ir/tokens";

// Of CodeMirror's tags, those that JupyterLab's themes give distinct colours.
const TAGS: Record<Kind, string | null> = {
  comment: "comment",
  string: "string",
  value: "propertyName",
  block: "propertyName",
  symbol: "variableName.definition.function",
  attribute: "meta",
  type: "variableName.standard",
  number: "number",
  op: "keyword",
  keyword: "operator",
  word: null,
};

export const mlir = new LanguageSupport(
  StreamLanguage.define({
    name: "mlir",
    languageData: { commentTokens: { line: "//" } },
    token(stream) {
      if (stream.sol() && stream.match(/^%%mlir\b.*/)) return "meta";
      const token = nextToken(stream.string, stream.pos);
      const isHere = token?.from === stream.pos;
      stream.pos = isHere ? token.to : (token?.from ?? stream.string.length);
      return isHere ? TAGS[token.kind] : null;
    },
  }),
);

/** Makes a cell MLIR for as long as it starts with `%%mlir`. */
export function mlirCells(source: string): Extension {
  const override = new Compartment();
  const [on, off] = [Prec.highest(mlir), []];
  const wanted = (start: string) => (/^%%mlir\b/.test(start) ? on : off);
  const follow = EditorState.transactionExtender.of(({ newDoc, startState }) => {
    const language = wanted(newDoc.sliceString(0, 7));
    return language === override.get(startState)
      ? null
      : { effects: override.reconfigure(language) };
  });
  return [override.of(wanted(source)), follow];
}
