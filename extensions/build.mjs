// Bundles the widgets into the Python package; with --lab, the JupyterLab extension too.
import { execFileSync } from "node:child_process";
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const { outputFiles } = await build({
  entryPoints: { loader: "src/hosts/loader.ts", views: "src/views.ts" },
  outdir: "../workbench/views/static",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  loader: { ".css": "text" },
  write: false,
});

mkdirSync("../workbench/views/static", { recursive: true });
for (const { path, contents } of outputFiles) {
  // Renamed into place, so that a running kernel never reads half a file.
  writeFileSync(`${path}.${process.pid}`, contents);
  renameSync(`${path}.${process.pid}`, path);
}

if (process.argv.includes("--lab")) {
  // JupyterLab supplies its own packages at run time; its builder links the extension to them.
  await build({
    entryPoints: { lab: "src/lab/index.ts" },
    outdir: "lib",
    bundle: true,
    packages: "external",
    format: "esm",
  });
  const builder = "node_modules/@jupyter/builder/lib/build-labextension.js";
  const core = "node_modules/@jupyterlab/core-meta/core.package.json";
  execFileSync(process.execPath, [builder, "--core-package-file", core, "."], { stdio: "inherit" });
}
