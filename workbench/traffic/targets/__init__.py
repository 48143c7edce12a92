"""A file for each dialect with hardware of its own. Each defines `find_target(module)`."""

import pkgutil
from importlib import import_module

from workbench.lowering.stage import Stage
from workbench.traffic.cost_model import CostModel
from workbench.traffic.messages import MemoryTarget, elements_of

_FINDERS = [
    import_module(module.name).find_target
    for module in pkgutil.iter_modules(__path__, f"{__name__}.")
]


def target_of(stage: Stage | None) -> MemoryTarget:
    """Intel's Xe, unless the stage is for other hardware."""
    found = (find(stage.snapshot.module) for find in _FINDERS if stage)
    return next(filter(None, found), MemoryTarget(CostModel(), elements_of))
