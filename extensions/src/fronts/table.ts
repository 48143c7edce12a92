import { fill, h } from "../dom";
import type { Front, Go, Tone } from "../front";

interface Table {
  header: string[];
  rows: string[][];
  go: (Go | null)[] | null;
  tones: Tone[] | null;
  name: string | null;
  chosen: number | null;
}

const NUMERIC = /^[-+−]?[\d.,]+(e[-+]?\d+)? ?(%|×|[mµ]?s)?$/;

export default ((context) => {
  const element = h("div", "wb-table");
  return {
    element,
    update({ header, rows, go, tones, name, chosen }) {
      const alignment = (column: number) =>
        rows.every((row) => !row[column] || NUMERIC.test(row[column])) ? "wb-number" : "";
      const aligned = (rows[0] ?? header).map((_, column) => alignment(column));
      const rowOf = (cells: string[], index: number) => {
        const row = h(
          "tr",
          `wb-${tones?.[index] ?? "plain"}${index === chosen ? " wb-chosen" : ""}`,
        );
        row.append(...cells.map((cell, column) => h("td", aligned[column] ?? "", cell)));
        const target = go?.[index];
        if (!name && !target) return row;
        row.tabIndex = 0;
        row.onkeydown = (event) => void (event.key === "Enter" && row.click());
        row.onclick = () => {
          if (name) context.control(name, index);
          if (target) context.go(target);
        };
        return row;
      };
      const focused = [...element.querySelectorAll("tr")].findIndex((row) => row.matches(":focus"));
      const head = h(
        "tr",
        {},
        ...header.map((cell, column) => h("th", aligned[column] ?? "", cell)),
      );
      fill(element, h("table", {}, h("thead", {}, head), h("tbody", {}, ...rows.map(rowOf))));
      element.querySelectorAll("tr")[focused]?.focus({ preventScroll: true });
    },
  };
}) satisfies Front<Table>;
