import { h } from "../dom";
import type { Front, Lit } from "../front";

export default ((context) => {
  const element = h("span", { hidden: true });
  return {
    element,
    update: (lit) => context.light(element, lit),
    dispose: () => context.light(element, null),
  };
}) satisfies Front<Lit>;
