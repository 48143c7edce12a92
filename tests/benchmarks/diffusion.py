"""Variants of tests/cases/diffusion-scratch.mlir, made by editing its text."""

import math
import re

import numpy as np

from tests.support import CASES

_SCATTER = re.compile(
    r'  (%\w+) = "stablehlo.scatter"\((%\w+), (%\w+), (%\w+)\) (<\{.*\}>) (\(\{\n(?:.*\n)+?  \}\)) : '
    r"\((\S+), tensor<(\S+)x1xi64>, \S+\) -> \S+\n"
)
_GATHER = re.compile(
    r'  (%\w+) = "stablehlo.gather"\((%\w+), (%\w+)\) .* : \((\S+), tensor<(\S+)x1xi64>\) -> (\S+)\n'
)


def as_written(elements=1024):
    return re.sub(r"\b1024(?=x|,)", str(elements), (CASES / "diffusion-scratch.mlir").read_text())


def in_three_scatters(text, how):
    """Each store to the scratch is split in three: `slabs`, `interleaved` or `shuffled`."""
    elements = _elements(text)
    random = np.random.default_rng(0)

    def split(match):
        result, scratch, indices, update, numbers, body, scratch_type, lanes = match.groups()
        if "x375x" not in scratch_type:
            return match[0]
        count = math.prod(map(int, lanes.split("x")))
        order = random.permutation(count) if how == "shuffled" else np.arange(count)
        rows = int(lanes.partition("x")[0])
        slabs = [part.ravel() for part in np.array_split(order.reshape(rows, -1), 3)]
        parts = [order[k::3] for k in range(3)] if how == "interleaved" else slabs
        flat, flat_indices = f"tensor<{elements}x{count}xf64>", f"tensor<{count}x1xi64>"
        lines = [
            f"{result}_u = stablehlo.reshape {update} : (tensor<{elements}x{lanes}xf64>) -> {flat}",
            f"{result}_i = stablehlo.reshape {indices} : (tensor<{lanes}x1xi64>) -> {flat_indices}",
        ]
        for k, part in enumerate(parts):
            name, piece = f"{result}_{k}", f"tensor<{elements}x{len(part)}xf64>"
            at = f"tensor<{len(part)}x1xi64>"
            if how == "shuffled":
                picks = (
                    "collapsed_slice_dims = [{0}], start_index_map = [{0}], index_vector_dim = 1>"
                )
                lines += [
                    f"{name}p = stablehlo.constant dense<{part[:, None].tolist()}> : {at}",
                    f'{name}u = "stablehlo.gather"({result}_u, {name}p) <{{dimension_numbers = #stablehlo.gather<offset_dims = [0], {picks.format(1)}, slice_sizes = array<i64: {elements}, 1>}}> : ({flat}, {at}) -> {piece}',
                    f'{name}i = "stablehlo.gather"({result}_i, {name}p) <{{dimension_numbers = #stablehlo.gather<offset_dims = [1], {picks.format(0)}, slice_sizes = array<i64: 1, 1>}}> : ({flat_indices}, {at}) -> {at}',
                ]
            else:
                span = f"{part[0]}:{part[-1] + 1}:{part[1] - part[0]}"
                lines += [
                    f"{name}u = stablehlo.slice {result}_u [0:{elements}, {span}] : ({flat}) -> {piece}",
                    f"{name}i = stablehlo.slice {result}_i [{span}, 0:1] : ({flat_indices}) -> {at}",
                ]
            written = result if k == 2 else name
            lines.append(
                f'{written} = "stablehlo.scatter"({scratch}, {name}i, {name}u) {numbers.replace("dim = 3", "dim = 1")} {body} : ({scratch_type}, {at}, {piece}) -> {scratch_type}'
            )
            scratch = written
        return "".join(f"  {line}\n" for line in lines)

    return _SCATTER.sub(split, text)


def across_buffers(text, axis=None):
    """Each read takes turns among the scratch's three buffers, along an axis or else by position."""

    def gather(match):
        result, _, given, source_type, lanes, _ = match.groups()
        if "x375x" not in source_type:
            return match[0]
        type_ = f"tensor<{lanes}x1xi64>"
        turn = f"add {given}, {given}" if axis is None else f"iota dim = {axis}"
        lines = [
            f"{result}_t = stablehlo.{turn}",
            f"{result}_b = stablehlo.constant dense<125>",
            f"{result}_s = stablehlo.constant dense<375>",
            f"{result}_o = stablehlo.multiply {result}_t, {result}_b",
            f"{result}_a = stablehlo.add {given}, {result}_o",
            f"{result}_r = stablehlo.remainder {result}_a, {result}_s",
        ]
        moved = match[0].replace(f", {given})", f", {result}_r)")
        return "".join(f"  {line} : {type_}\n" for line in lines) + moved

    return _GATHER.sub(gather, text)


def with_element_indices(text, flat=False):
    """Every index into the scratch names its element: `(e, i)`, or if `flat`, `375 * e + i`."""
    elements = _elements(text)
    scratch = f"tensor<{elements * 375}xf64>" if flat else f"tensor<{elements}x375xf64>"
    dims = "[0]" if flat else "[0, 1]"

    def indices(name, given, lanes):
        rank = lanes.count("x") + 2
        column = f"tensor<{elements}x{lanes}x1xi64>"
        pair = column if flat else f"tensor<{elements}x{lanes}x2xi64>"
        lines = [
            f"{name}_e = stablehlo.iota dim = 0 : {column}",
            f"{name}_l = stablehlo.broadcast_in_dim {given}, dims = {list(range(1, rank + 1))} : (tensor<{lanes}x1xi64>) -> {column}",
            f"{name}_n = stablehlo.constant dense<375> : {column}",
            f"{name}_m = stablehlo.multiply {name}_e, {name}_n : {column}",
            f"{name}_x = stablehlo.add {name}_m, {name}_l : {column}",
        ]
        if not flat:
            lines[2:] = [
                f"{name}_x = stablehlo.concatenate {name}_e, {name}_l, dim = {rank} : ({column}, {column}) -> {pair}"
            ]
        return "".join(f"  {line}\n" for line in lines), pair, rank

    def scatter(match):
        result, into, given, update, _, body, scratch_type, lanes = match.groups()
        if "x375x" not in scratch_type:
            return match[0]
        lines, pair, rank = indices(result, given, lanes)
        numbers = f"inserted_window_dims = {dims}, scatter_dims_to_operand_dims = {dims}, index_vector_dim = {rank}"
        return f'{lines}  {result} = "stablehlo.scatter"({into}, {result}_x, {update}) <{{scatter_dimension_numbers = #stablehlo.scatter<{numbers}>, unique_indices = true}}> {body} : ({scratch}, {pair}, tensor<{elements}x{lanes}xf64>) -> {scratch}\n'

    def gather(match):
        result, source, given, source_type, lanes, type_ = match.groups()
        if "x375x" not in source_type:
            return match[0]
        lines, pair, rank = indices(result, given, lanes)
        numbers = (
            f"collapsed_slice_dims = {dims}, start_index_map = {dims}, index_vector_dim = {rank}"
        )
        return f'{lines}  {result} = "stablehlo.gather"({source}, {result}_x) <{{dimension_numbers = #stablehlo.gather<{numbers}>, slice_sizes = array<i64: {"1" if flat else "1, 1"}>}}> : ({scratch}, {pair}) -> {type_}\n'

    edited = _GATHER.sub(gather, _SCATTER.sub(scatter, text))
    return edited.replace(f"tensor<{elements}x375xf64>", scratch)


def variants(elements=1024):
    text = as_written(elements)
    return {
        "as written": text,
        **{
            f"three scatters, {how}": in_three_scatters(text, how)
            for how in ("slabs", "interleaved", "shuffled")
        },
        "element in the indices": with_element_indices(text),
        "element in flat indices": with_element_indices(text, flat=True),
        "three scatters and element in the indices": with_element_indices(
            in_three_scatters(text, "interleaved")
        ),
        "reads across buffers, by position": across_buffers(text),
        **{f"reads across buffers, along axis {a}": across_buffers(text, a) for a in range(3)},
    }


def _elements(text):
    return int(re.search(r"tensor<(\d+)x375xf64>", text)[1])
