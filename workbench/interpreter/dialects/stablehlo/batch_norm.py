"""Batch normalisation."""

from typing import Any

import numpy as np

from workbench.interpreter.dialects.stablehlo.numbers import doubled, fitted
from workbench.interpreter.engine.definitions import define
from workbench.interpreter.engine.site import Site


def _other_axes(op: Site, x: Any) -> tuple[int, ...]:
    return tuple(axis for axis in range(x.ndim) if axis != op.attributes["feature_index"])


def _by_feature(op: Site, x: Any, *vectors: Any) -> list[Any]:
    return [np.expand_dims(doubled(vector), _other_axes(op, x)) for vector in vectors]


@define("stablehlo.batch_norm_inference", rounds=True)
def inference(op: Site, x: Any, *vectors: Any) -> Any:
    scale, offset, mean, variance = _by_feature(op, x, *vectors)
    normalised = (doubled(x) - mean) / np.sqrt(variance + op.attributes["epsilon"])
    return fitted(scale * normalised + offset, op.type)


@define("stablehlo.batch_norm_training", rounds=True)
def training(op: Site, x: Any, scale: Any, offset: Any) -> list[Any]:
    mean, variance = doubled(x).mean(_other_axes(op, x)), doubled(x).var(_other_axes(op, x))
    results = (inference(op, x, scale, offset, mean, variance), mean, variance)
    return [fitted(result, op.type) for result in results]


@define("stablehlo.batch_norm_grad", rounds=True)
def grad(op: Site, x: Any, *rest: Any) -> list[Any]:
    (scale, mean, variance), incoming = _by_feature(op, x, *rest[:3]), doubled(rest[3])
    axes, deviation = _other_axes(op, x), np.sqrt(variance + op.attributes["epsilon"])
    normalised = (doubled(x) - mean) / deviation
    along = incoming * normalised
    centred = incoming - incoming.mean(axes, keepdims=True)
    outgoing = scale / deviation * (centred - normalised * along.mean(axes, keepdims=True))
    return [fitted(result, op.type) for result in (outgoing, along.sum(axes), incoming.sum(axes))]
