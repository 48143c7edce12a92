// Bundles the widgets into the Python package; with --lab, the JupyterLab extension too.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const STATIC = "../workbench/views/static";
const NOTICE = `/*! Includes CodeMirror and Lezer (MIT, (c) Marijn Haverbeke and others)
and DOMPurify (Apache-2.0, (c) Cure53 and others). */`;

async function bundle(entry, path, options) {
  const common = { entryPoints: [entry], bundle: true, format: "esm", target: "es2022" };
  const { outputFiles } = await build({ ...common, ...options, write: false });
  // Renamed into place, so that a running kernel never reads half a file.
  writeFileSync(`${path}.${process.pid}`, outputFiles[0].text);
  renameSync(`${path}.${process.pid}`, path);
  return outputFiles[0].text;
}

for (const folder of [STATIC, "lib"]) mkdirSync(folder, { recursive: true });
const views = await bundle("src/views.ts", `${STATIC}/views.js`, {
  minify: true,
  loader: { ".css": "text" },
  banner: { js: NOTICE },
});
const digest = createHash("sha256").update(views).digest("hex").slice(0, 12);
const define = { VIEWS_DIGEST: JSON.stringify(digest) };
await bundle("src/hosts/loader.ts", `${STATIC}/loader.js`, { minify: true, define });
await bundle("src/hosts/stopButton.ts", `${STATIC}/stopButton.js`, { minify: true });

if (process.argv.includes("--lab")) {
  const builtViews = { path: `../${STATIC}/views.js`, external: true };
  const setup = (plugin) => plugin.onResolve({ filter: /^\.\.\/views$/ }, () => builtViews);
  const plugins = [{ name: "built views", setup }];
  // JupyterLab supplies its own packages at run time; its builder links the extension to them.
  await bundle("src/lab/index.ts", "lib/lab.js", { packages: "external", define, plugins });
  const builder = "node_modules/@jupyter/builder/lib/build-labextension.js";
  const core = "node_modules/@jupyterlab/core-meta/core.package.json";
  execFileSync(process.execPath, [builder, "--core-package-file", core, "."], { stdio: "inherit" });
}
