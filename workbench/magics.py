"""The `%%mlir` cell magic, and completion of pass names on its line."""

import re
from typing import Any

from IPython.core.completer import SimpleCompletion, context_matcher
from IPython.core.magic import Magics, cell_magic, magics_class, no_var_expand

_DESCRIPTION_WIDTH = 70


@magics_class
class MlirMagics(Magics):
    @no_var_expand  # braces and dollars belong to the pipeline
    @cell_magic
    def mlir(self, line: str, cell: str) -> object:
        """%%mlir [NAME] [PIPELINE]

        Loads the cell as IR and shows it. With a pipeline, such as `-p canonicalize,cse` or
        `--canonicalize --cse`, shows its stages. NAME is bound to the program, or to the trace.
        """
        from workbench.loading import load
        from workbench.lowering.catalog import catalog

        name, _, pipeline = line.strip().partition(" ")
        if not name.isidentifier() or name in catalog():
            name, pipeline = "", line
        # The cell's first line is the magic itself.
        loaded: Any = load(f"\n{cell}\n", name="<cell>")
        result = loaded.lower(pipeline) if pipeline.strip() else loaded
        if name and self.shell:
            self.shell.user_ns[name] = result
        return result


@context_matcher()  # type: ignore[untyped-decorator]
def complete_passes(context: Any) -> dict[str, Any]:
    if context.cursor_line or not context.full_text.startswith("%%mlir "):
        return {"completions": []}
    from workbench.lowering.catalog import catalog

    before = context.text_until_cursor
    in_options = re.search(r"([\w-]+)\{[^{}]*$", before)
    if not in_options:
        choices = {name: info.description for name, info in catalog().items()}
    elif info := catalog().get(in_options[1].lstrip("-")):
        choices = {f"{name}=": description for name, description in info.options.items()}
    else:
        choices = {}
    fragment = re.split(r"[^\w-]", before)[-1].lstrip("-")
    completions = [
        SimpleCompletion(name, type=description[:_DESCRIPTION_WIDTH])
        for name, description in choices.items()
        if name.startswith(fragment)
    ]
    return {"completions": completions, "suppress": True, "matched_fragment": fragment}


def register(shell: Any) -> None:
    shell.register_magics(MlirMagics)
    if complete_passes not in shell.Completer.custom_matchers:
        shell.Completer.custom_matchers.append(complete_passes)
