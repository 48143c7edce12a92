import type { Front } from "../front";
import { FileView } from "../stepper/file";

export default ((context) => new FileView(context)) satisfies Front<unknown>;
