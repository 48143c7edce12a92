"""Runs `transform-interpreter` in the worker, plainly or recording what each op did."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench.ir.bindings import ir
from workbench.ir.diagnostics import position_of
from workbench.ir.native.modules import bytecode_of
from workbench.ir.syntax import split_outside_brackets
from workbench.lowering.op_paths import native_ops
from workbench.lowering.sandbox import run_passes
from workbench.lowering.step import Step
from workbench.lowering.transform import probes as probes
from workbench.lowering.transform.record import Application, HandleContents, ScriptPosition

_GIVEN_ENTRY = "__workbench_entry"


class ScriptRun:
    """One run of a step's script on a module whose context has loaded no library yet."""

    def __init__(self, module: Any, step: Step) -> None:
        self._module, self._step = module, step
        self._scripts = [_parsed(script.text) for script in step.scripts]
        self.sites = probes.sites_in(module, self._scripts)
        self._places = {site.op: self._place(site) for site in self.sites}
        self._handles = [
            {"operand": self._described(op.operands), "result": self._described(op.results)}
            for op in self._places
        ]
        self._site_places = list(self._places.values())
        self.applications: list[Application] = []
        self.open: list[Application] = []
        """Those begun and not ended, outermost first: after a failure, where it happened."""
        self._readings: list[HandleContents] = []
        self._snapshots_left = 0
        self._marks_handles = False

    def plain(self) -> bool:
        with self._saved_scripts() as (paths, step):
            try:
                if paths:
                    run_passes(self._module, _preloading(paths), verifies=False, is_confined=False)
                run_passes(self._module, step.nested, verifies=False, is_confined=True)
                probes.remove_probes(self._module)
                return bool(self._module.verify())
            except ir.MLIRError:
                return False

    def probed(self, snapshots: int = 0, known_failures: set[int] | None = None) -> bool:
        self._snapshots_left, self._marks_handles = snapshots, bool(snapshots)
        probes.insert_probes(self.sites, self._marks_handles)
        if known_failures is not None:
            probes.expose_failures(self.sites, known_failures)
        handler = self._module.context.attach_diagnostic_handler(self._hear)
        try:
            return self.plain()
        finally:
            handler.detach()

    @property
    def could_see_probes(self) -> bool:
        """A script in the program's file can print or match itself."""
        return any(
            site.op.name == "transform.print"
            or (site.op.name == "transform.structured.match" and not len(site.op.attributes))
            for site in self.sites
        )

    @contextmanager
    def _saved_scripts(self) -> Iterator[tuple[list[Path], Step]]:
        """Gives the files to preload, and the step that runs them."""
        step, entry = self._step, self._step.option("entry-point") or "__transform_main"
        with tempfile.TemporaryDirectory() as folder:
            paths: list[Path] = []
            for script, module in zip(step.scripts, self._scripts, strict=True):
                if not script.preloaded and (main := probes.sequences_in(module).get(entry)):
                    # Under its own name, one in the program would be run in its place.
                    main.attributes["sym_name"] = ir.StringAttr.get(_GIVEN_ENTRY)
                    given = split_outside_brackets(step.options, " ")
                    kept = [each for each in given if not each.startswith("entry-point=")]
                    step = replace(step, options=" ".join([*kept, f"entry-point={_GIVEN_ENTRY}"]))
                paths.append(Path(folder, f"{len(paths)}.mlirbc"))
                paths[-1].write_bytes(bytecode_of(next(probes.script_modules(module), module)))
            yield paths, step

    def _place(self, site: probes.TransformSite) -> ScriptPosition:
        location = site.op.location
        if site.script is None:
            return ScriptPosition(site.op.name, None, *position_of(location))
        at = (location.start_line, location.start_col) if location.is_a_file() else (None, None)
        return ScriptPosition(site.op.name, self._step.scripts[site.script].name, *at)

    def _described(self, handles: Any) -> list[tuple[str, tuple[ScriptPosition, int] | None]]:
        def maker(handle: Any) -> tuple[ScriptPosition, int] | None:
            place = self._places.get(getattr(handle.owner, "operation", None))
            return (place, ir.OpResult(handle).result_number) if place else None

        return [(probes.handle_kind(handle), maker(handle)) for handle in handles]

    def _hear(self, diagnostic: Any) -> bool:
        if not diagnostic.message.startswith(f"{probes.PROBE} "):
            return False
        _, event, site, index, found = diagnostic.message.split(" ", 4)
        if event in ("operand", "result"):
            kind, made_by = self._handles[int(site)][event][int(index)]
            self._readings.append(HandleContents(kind, made_by, re.sub(r" : i\d+\b", "", found)))
        elif event == "enter":
            self._enter(int(site))
        else:
            self._exit(int(site))
        return True

    def _enter(self, site: int) -> None:
        if self.open:
            self.open[-1].runs_others = True
        is_suppressed = self.sites[site].is_suppressed
        self.open.append(Application(site, self._site_places[site], is_suppressed, self._taken()))
        self.applications.append(self.open[-1])

    def _exit(self, site: int) -> None:
        results = self._taken()
        while self.open:  # ops inside this one that failed never reached their own exit
            ended = self.open.pop()
            if self._snapshots_left > 0 and not ended.runs_others:
                self._snapshots_left -= 1
                ended.bytecode = self._snapshot()
            if ended.site == site:
                ended.results = results
                return

    def _taken(self) -> list[HandleContents]:
        readings, self._readings = self._readings, []
        marks = {f"{probes.PROBE}{index}": each for index, each in enumerate(readings)}
        if marks and self._marks_handles:
            for path, op in native_ops(self._module):
                for mark in [mark for mark in marks if mark in op.attributes]:
                    del op.attributes[mark]
                    marks[mark].paths.append(path)
        return readings

    def _snapshot(self) -> bytes:
        with ir.InsertionPoint(ir.Module.create().body):
            copy = self._module.clone().operation
            probes.remove_probes(copy)
            return bytecode_of(copy)


def after_preloading(libraries: list[Path], step: Step) -> str:
    return f"{_preloading(libraries)},{step.nested}" if libraries else step.nested


def _preloading(libraries: list[Path]) -> str:
    paths = ",".join(f'"{path}"' for path in libraries)
    return f"transform-preload-library{{transform-library-paths={paths}}}"


def _parsed(text: str) -> Any:
    """From a file, so that its locations are not taken for lines of the program."""
    with tempfile.NamedTemporaryFile("w", suffix=".mlir", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        return ir.Module.parseFile(file.name).operation
