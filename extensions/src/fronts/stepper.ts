import type { Front } from "../front";
import { Stepper } from "../stepper/stepper";

export default ((context) => new Stepper(context)) satisfies Front<unknown>;
