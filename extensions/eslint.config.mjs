import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

const markupSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default defineConfig({ ignores: ["lib", "labextension"] }, typescript.configs.recommended, {
  rules: {
    eqeqeq: ["error", "smart"],
    "no-restricted-properties": [
      "error",
      ...markupSinks.map((property) => ({ property, message: "IR may hold markup: build DOM." })),
    ],
  },
});
