/** The page's one copy of the views' code, whoever brought it: the extension or a kernel. */

import type * as Views from "../views";

/** Set by the build. A kernel with another version of the package must not use this copy. */
declare const VIEWS_DIGEST: string;

const page = globalThis as unknown as Record<string, { views?: Promise<typeof Views> }>;

export const shared = (page[`mlirWorkbench${VIEWS_DIGEST}`] ??= {});
