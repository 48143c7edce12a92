import type { Front } from "../front";
import type { SentGrid } from "../grid/data";
import { GridFigure } from "../grid/figure";

export default ((context) => new GridFigure(context)) satisfies Front<SentGrid>;
