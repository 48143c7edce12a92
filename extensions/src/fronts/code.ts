import type { Front, Tone } from "../front";
import { type Hunk, linesOf, Listing } from "../ir/listing";
import { Viewer } from "../ir/viewer";

interface Code {
  text: string;
  lit?: number[];
  tone?: Tone;
  name?: string | null;
  before?: string;
  hunks?: Hunk[];
}

export default ((context) => {
  let shown: Code | undefined;
  const viewer = new Viewer({
    pick: ({ line }) => shown?.name && context.control(shown.name, line),
  });
  viewer.element.classList.add("wb-code");
  return {
    element: viewer.element,
    update(code) {
      if (code.text !== shown?.text || code.before !== shown?.before) {
        const listing = new Listing(linesOf(code.text), linesOf(code.before ?? ""), code.hunks);
        viewer.show(listing, listing.changeStarts()[0]);
      }
      shown = code;
      const lit = code.lit ?? [];
      viewer.emphasize({
        lit: new Map(lit.map((line) => [line, code.tone ?? "plain"])),
        line: null,
        value: null,
      });
      if (lit.length) viewer.reveal(lit);
    },
    dispose: () => viewer.dispose(),
  };
}) satisfies Front<Code>;
