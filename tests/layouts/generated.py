"""Seeded layouts that fit their shapes, with slices, `order`, round-robin and wrap-around."""

import numpy as np


def listed(numbers):
    return str([int(number) for number in numbers])


def fitting_size(rng, owners, tile):
    tiles = [n for n in range(1, 3 * owners + 1) if n % owners == 0 or owners % n == 0]
    return int(tile * rng.choice(tiles))


def subgroup_layout(seed):
    """The attribute's text, a shape, and the number of subgroups."""
    rng = np.random.default_rng(seed)
    rank = rng.integers(1, 5)
    grid, tile = rng.choice([1, 2, 3, 4], rank), rng.choice([1, 2, 3], rank)
    order = f", order = {listed(rng.permutation(rank))}" if rng.random() < 0.6 else ""
    text = f"#xegpu.layout<sg_layout = {listed(grid)}, sg_data = {listed(tile)}{order}>"
    shape = [fitting_size(rng, *pair) for pair in zip(grid, tile, strict=True)]
    while len(shape) > 1 and rng.random() < 0.5:
        dims = sorted(rng.choice(len(shape), rng.integers(1, len(shape)), replace=False))
        text = f"#xegpu.slice<{text}, dims = {listed(dims)}>"
        shape = [size for axis, size in enumerate(shape) if axis not in dims]
    return text, tuple(shape), int(grid.prod())
