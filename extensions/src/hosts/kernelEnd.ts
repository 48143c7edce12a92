import type { Kernel, KernelMessage } from "@jupyterlab/services";

/** Calls `listener` once, when the kernel's process ends: by a restart, a crash or a shutdown.
 * It is given that process's session id. The returned function stops the watch. */
export function watchKernelEnd(
  kernel: Kernel.IKernelConnection,
  listener: (process?: string) => void,
): () => void {
  let process: string | undefined;
  const stop = () => {
    kernel.statusChanged.disconnect(onStatus);
    kernel.iopubMessage.disconnect(onMessage);
    kernel.disposed.disconnect(end);
  };
  const end = () => (stop(), listener(process));
  const onStatus = (_: unknown, status: Kernel.Status) => {
    if (["restarting", "autorestarting", "dead"].includes(status)) end();
  };
  // A restart that another connection asked for shows only in the messages.
  const onMessage = (_: unknown, { header, parent_header }: KernelMessage.IIOPubMessage) => {
    const isAnother = "msg_id" in parent_header && header.session !== (process ??= header.session);
    if (isAnother || header.msg_type === "shutdown_reply") end();
  };
  kernel.statusChanged.connect(onStatus);
  kernel.iopubMessage.connect(onMessage);
  kernel.disposed.connect(end);
  return stop;
}
