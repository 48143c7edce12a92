/** A kernel of the extension's own, for work that has no notebook. */

import type { Kernel, ServiceManager, Session } from "@jupyterlab/services";

const RETRY_MILLISECONDS = 500;

/** A kernel starts in the folder of `path`. If a session has that path already, it is used. */
export function startPython(
  services: ServiceManager.IManager,
  path: string,
  name: string,
): Promise<Session.ISessionConnection> {
  return services.sessions.startNew({
    path,
    name,
    type: "mlir-workbench",
    kernel: { name: "python3" },
  });
}

/** After that process has ended: waits until another answers, or the kernel is shut down. */
export async function comesBack(
  kernel: Kernel.IKernelConnection,
  process?: string,
): Promise<boolean> {
  let isBack = false;
  const ask = async () => {
    const reply = await kernel.requestKernelInfo();
    isBack ||= Boolean(reply && reply.header.session !== process);
  };
  while (!isBack && !kernel.isDisposed && kernel.status !== "dead") {
    if (kernel.connectionStatus === "connected") ask().catch(() => undefined);
    await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
  }
  return isBack;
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
