"""What torch-mlir leaves around the ops that it has converted. Torch's own ops do not run."""

from typing import Any

from workbench.interpreter.engine.definitions import define
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric.values import retyped


@define("torch_c.to_builtin_tensor", "torch_c.from_builtin_tensor", carries=True)
def convert_tensor(op: Site, tensor: Any) -> Any:
    return retyped(tensor, op.type)
