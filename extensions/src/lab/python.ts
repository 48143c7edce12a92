/** A kernel of the extension's own, for work that has no notebook. */

import type { Kernel, ServiceManager, Session } from "@jupyterlab/services";

export function startPython(
  services: ServiceManager.IManager,
  folder: string,
  name: string,
): Promise<Session.ISessionConnection> {
  // A kernel starts in the folder of its session's path.
  const path = [folder, `mlir-workbench-${Math.random().toString(36).slice(2)}`]
    .filter(Boolean)
    .join("/");
  return services.sessions.startNew({
    path,
    name,
    type: "mlir-workbench",
    kernel: { name: "python3" },
  });
}

/** Runs `code`, and gives the text that `expression` then evaluates to. */
export async function evaluate(
  kernel: Kernel.IKernelConnection,
  code: string,
  expression: string,
): Promise<string> {
  const user_expressions = { text: `__import__("IPython").display.JSON([${expression}])` };
  const { content } = await kernel.requestExecute({ code, user_expressions, store_history: false })
    .done;
  if (content.status !== "ok")
    throw new Error(content.status === "error" ? content.evalue : "The kernel stopped.");
  const answer = content.user_expressions.text as {
    data?: Record<string, string[]>;
    evalue?: string;
  };
  if (!answer.data) throw new Error(answer.evalue);
  return answer.data["application/json"][0];
}
