"""Matmuls, convolutions and softmaxes, with ordinary ways to lower them from tensors to llvm."""

from dataclasses import dataclass

import numpy as np

import workbench as wb
from tests.interpreter.dialects.upstream.oracle import transforming
from workbench.ir.types import dtype_of, scalar_type

ANY = "!transform.any_op"
BUFFERIZE = (
    "--canonicalize --one-shot-bufferize='bufferize-function-boundaries "
    "function-boundary-type-conversion=identity-layout-map'"
)
TO_LLVM = (
    "--convert-linalg-to-loops --lower-vector-mask --lower-vector-multi-reduction "
    "--convert-vector-to-scf{} --expand-strided-metadata --lower-affine --convert-scf-to-cf "
    "--convert-vector-to-llvm{} --convert-math-to-llvm --finalize-memref-to-llvm "
    "--convert-arith-to-llvm --convert-index-to-llvm --convert-ub-to-llvm --convert-func-to-llvm "
    "--convert-cf-to-llvm --reconcile-unrealized-casts"
)


@dataclass(frozen=True)
class Kernel:
    text: str
    op: str
    """The one to tile."""
    shapes: list
    expected: object
    element: str
    result: tuple

    @property
    def main(self):
        """A function that calls it on ones, for mlir-runner."""
        *inputs, result = _tensors(self.element, *self.shapes, self.result)
        one = "1" if self.element[0] == "i" else "1.0"
        lines = [f"%a{at} = arith.constant dense<{one}> : {t}" for at, t in enumerate(inputs)]
        names = ", ".join(f"%a{at}" for at in range(len(inputs)))
        call = f"%r = call @kernel({names}) : ({', '.join(inputs)}) -> {result}"
        return "\n".join(["func.func @main() {", *lines, call, "return }"])

    def arguments(self):
        rng, dtype = np.random.default_rng(0), dtype_of(scalar_type(self.element))
        return [rng.integers(-3, 4, shape).astype(dtype) for shape in self.shapes]


def _tensors(element, *shapes):
    return [f"tensor<{'x'.join(map(str, shape))}x{element}>" for shape in shapes]


def _product(op, shapes, result, expected, element):
    a, b, c = _tensors(element, *shapes, result)
    text = f"""func.func @kernel(%a: {a}, %b: {b}) -> {c} {{
      %zero = arith.constant {0 if element[0] == "i" else 0.0} : {element}
      %empty = tensor.empty() : {c}
      %start = linalg.fill ins(%zero : {element}) outs(%empty : {c}) -> {c}
      %r = {op} ins(%a, %b : {a}, {b}) outs(%start : {c}) -> {c}
      return %r : {c} }}"""
    return Kernel(text, op, shapes, expected, element, result)


def matmul(size, element="f32"):
    return _product("linalg.matmul", [(size, size)] * 2, (size, size), np.matmul, element)


def convolution(size, channels, element="f32"):
    def expected(image, weights):
        windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3), (1, 2))
        return np.tensordot(windows, weights, [(4, 5, 3), (0, 1, 2)])

    shapes = [(1, size + 2, size + 2, channels), (3, 3, channels, channels)]
    return _product(
        "linalg.conv_2d_nhwc_hwcf", shapes, (1, size, size, channels), expected, element
    )


def softmax(size, element="f32"):
    def expected(x):
        powers = np.exp(x - x.max(1, keepdims=True))
        return powers / powers.sum(1, keepdims=True)

    (type_,) = _tensors(element, (size, size))
    text = f"""func.func @kernel(%a: {type_}) -> {type_} {{
      %empty = tensor.empty() : {type_}
      %r = linalg.softmax dimension(1) ins(%a : {type_}) outs(%empty : {type_}) -> {type_}
      return %r : {type_} }}"""
    return Kernel(text, "linalg.softmax", [(size, size)], expected, element, (size, size))


def _tile(target, sizes, how="for", name="%t"):
    loops = sum(map(bool, sizes)) if how == "for" else 1
    types = ", ".join([ANY] * (loops + 1))
    step = f"transform.structured.tile_using_{how} {target} tile_sizes {sizes}"
    return f"{name}, {name}_loops:{loops} = {step} : ({ANY}) -> ({types})\n"


def lower(kernel, *how):
    pipeline, script = recipe(kernel, *how)
    return wb.load(kernel.text).lower(pipeline, script=script)


def recipe(kernel, tiles=(), way="loops", unrolled=True):
    """Returns a pipeline and its script, if it has one.

    `way` is loops, affine, parallel, forall, padded, vectors, outerproduct or masked.
    """
    steps, target = "", "%f"
    if kernel.op == "linalg.softmax":
        steps = f"""%d = transform.structured.decompose_interface %f : ({ANY}) -> {ANY}
          %h = transform.structured.match ops{{["linalg.generic"]}} in %root : ({ANY}) -> {ANY}\n"""
        target = "%h"
    if tiles:
        steps += _tile(target, list(tiles), "forall" if way == "forall" else "for")
        target = "%t"
    if way == "padded":
        zeros = ", ".join([f"0.0 : {kernel.element}"] * 3)
        options = f'padding_values = [{zeros}], padding_dimensions = [0, 1, 2], copy_back_op = "linalg.copy"'
        steps += f"transform.structured.pad %t {{{options}}} : ({ANY}) -> ({ANY}, {ANY}, {ANY})"
    elif way == "masked":
        steps += f"transform.structured.vectorize %t vector_sizes {list(tiles)} : {ANY}"
    elif way in ("vectors", "outerproduct"):
        # A fill of the whole result would become one huge vector.
        steps += f"""%fills = transform.structured.match ops{{["linalg.fill"]}} in %root : ({ANY}) -> {ANY}
          {_tile("%fills", [1] * (len(kernel.result) - 1) + [8], name="%row")}""" * (
            kernel.op != "linalg.softmax"
        )
        if "conv" in kernel.op:
            steps += f"%c = transform.structured.decompose %t : ({ANY}) -> {ANY}\n"
            target = "%c"
        steps += f"""%p = transform.get_parent_op {target} {{isolated_from_above, deduplicate}} : ({ANY}) -> {ANY}
          %g = transform.structured.vectorize_children_and_apply_patterns %p : ({ANY}) -> {ANY}"""
    middle = {
        "affine": "--convert-linalg-to-affine-loops --affine-loop-tile=tile-size=32",
        "parallel": "--convert-linalg-to-parallel-loops",
        "forall": "--scf-forall-to-parallel",
    }.get(way, "")
    strategy = "=vector-contract-lowering=outerproduct" * (way == "outerproduct")
    rest = f"{BUFFERIZE} {middle} {TO_LLVM.format('=full-unroll' * unrolled, strategy)}"
    if not steps:
        return rest, None
    return f"--transform-interpreter {rest}", transforming(kernel.op, steps)
