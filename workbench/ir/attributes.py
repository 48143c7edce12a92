"""MLIR attributes as plain data.

Booleans, integers, floats, strings and dictionaries become the Python value; arrays become tuples;
a unit attribute becomes `True`; a type attribute becomes its `Type`; affine maps and integer sets
are in `ir.affine`. The rest are here.
"""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.errors import WorkbenchError
from workbench.ir.syntax import body_of, keywords_of
from workbench.ir.types import TensorType, VectorType


@dataclass(frozen=True)
class SymbolRef:
    path: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Elements:
    """A `dense<...>` or `dense_resource<...>` constant."""

    type: VectorType | TensorType
    values: NDArray[Any] | None
    """Of the type's shape, or 0-d for a splat. `None` when the text left the data out."""

    def array(self) -> NDArray[Any]:
        """The constant in its full shape, read-only. A splat takes no memory."""
        if self.values is None:
            raise WorkbenchError(
                f"The data of this {self.type} constant was elided when the IR was printed. "
                "Print it again without --mlir-elide-elementsattrs-if-larger."
            )
        return np.broadcast_to(self.values, [size or 0 for size in self.type.shape or ()])


@dataclass(frozen=True, repr=False)
class DialectAttribute:
    """Any other attribute, such as `#xegpu.layout<...>` or `#gpu<dim x>`, with aliases expanded."""

    text: str

    @property
    def name(self) -> str:
        """`xegpu.layout`; and `gpu.dim` for `#gpu<dim x>`."""
        match = re.match(r"#?(\w+\.[\w.]+)|#(\w+)<(\w+)|#?(\w*)", self.text)
        assert match
        return ".".join(part for part in match.groups() if part)

    @property
    def word(self) -> str:
        """The case of an enum: `add` for `#vector.kind<add>`, `x` for `#gpu<dim x>`."""
        return body_of(self.text).replace("<", " ").strip(" >").rpartition(" ")[2]

    @property
    def keywords(self) -> dict[str, str]:
        return keywords_of(self.text)

    def __repr__(self) -> str:
        return self.text
