"""Replacing the small steps in which TensorFlow writes a transformer by OpenVINO's fused operations.

OpenVINO does not recognise Keras's forms of them, and runs a quarter slower on those. A graph that matches no pattern
stays as it is.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from openvino import opset13 as ops
from openvino.passes import AnyInput, Manager, Matcher, MatcherPass, WrapType


def fuse(model: Any) -> None:
    """Changes an OpenVINO model in place."""
    manager = Manager()
    for rewrite in (_gelu(), _layer_norm(), _projection(), _bias_of_heads(), _attention()):
        manager.register_pass(rewrite)
    manager.run_passes(model)
    model.validate_nodes_and_infer_types()


class _Rewrite(MatcherPass):
    """`replacement` gets the graph's value for each node of the pattern, and returns a new node or None."""

    def __init__(self, pattern: Any, replacement: Callable[[dict[Any, Any]], Any]) -> None:
        super().__init__()

        def replace(matcher: Any) -> bool:
            node = replacement(matcher.get_pattern_value_map())
            if node is not None:
                matcher.get_match_root().output(0).replace(node.output(0))
            return node is not None

        self.register_matcher(Matcher(pattern, replacement.__qualname__), replace)


def _op(name: str, *inputs: Any) -> Any:
    return WrapType(f"opset13.{name}", list(inputs)) if inputs else WrapType(f"opset13.{name}")


def _constants(count: int) -> list[Any]:
    return [_op("Constant") for _ in range(count)]


def _are(found: dict[Any, Any], expected: dict[Any, float]) -> bool:
    return all(np.allclose(found[constant].get_node().data, value) for constant, value in expected.items())


def _gelu() -> _Rewrite:
    x, (half, one, slope) = AnyInput(), _constants(3)

    def fused(found: dict[Any, Any]) -> Any:
        return ops.gelu(found[x], "erf") if _are(found, {half: 0.5, one: 1, slope: -(0.5**0.5)}) else None

    gate = _op("Subtract", one, _op("Erf", _op("Multiply", x, slope)))
    return _Rewrite(_op("Multiply", _op("Multiply", half, x), gate), fused)


def _layer_norm() -> _Rewrite:
    x, (axes, zero, epsilon, power, sign, gamma, beta) = AnyInput(), _constants(7)

    def fused(found: dict[Any, Any]) -> Any:
        if not _are(found, {zero: 0, power: -0.5, sign: -1}):
            return None
        normalised = ops.mvn(found[x], found[axes], True, found[epsilon].get_node().data.item(), "inside_sqrt")
        return ops.add(ops.multiply(normalised, found[gamma]), found[beta])

    scale = _op("Multiply", _op("Power", _op("Add", _op("Maximum", AnyInput(), zero), epsilon), power), gamma)
    shift = _op("Add", _op("Multiply", _op("Multiply", _op("ReduceMean", x, axes), sign), scale), beta)
    return _Rewrite(_op("Add", _op("Multiply", x, scale), shift), fused)


def _projection() -> _Rewrite:
    """With any number of tokens, Keras leaves the products into and out of the heads as sums that NNCF passes over."""
    x, kernel = AnyInput(), _op("Constant")
    product = _op("Einsum", x, kernel)

    def fused(found: dict[Any, Any]) -> Any:
        equation, values = found[product].get_node().get_attributes()["equation"], found[kernel].get_node().data
        if equation == "abc,cde->abde":
            merged = ops.matmul(found[x], values.reshape(len(values), -1).copy(), False, False)
            return ops.reshape(merged, np.array([0, 0, *values.shape[1:]]), True)
        if equation == "abcd,cde->abe":
            merged = values.reshape(-1, values.shape[-1]).copy()
            return ops.matmul(ops.reshape(found[x], np.array([0, 0, len(merged)]), True), merged, False, False)
        return None

    return _Rewrite(product, fused)


def _bias_of_heads() -> _Rewrite:
    """A bias that is added before the split into attention heads becomes part of the product."""
    product, shape, bias = _op("MatMul"), AnyInput(), _op("Constant")
    split = _op("Reshape", product, shape)

    def fused(found: dict[Any, Any]) -> Any:
        values, width = found[bias].get_node().data, list(found[product].partial_shape)[-1]
        if values.ndim != 4 or values.shape[:2] != (1, 1) or width.is_dynamic or width.get_length() != values.size:
            return None
        zero_copies = found[split].get_node().get_attributes()["special_zero"]
        return ops.reshape(ops.add(found[product], values.flatten()), found[shape], zero_copies)

    return _Rewrite(_op("Add", split, bias), fused)


def _attention() -> _Rewrite:
    query, key, value, scale = AnyInput(), AnyInput(), AnyInput(), _op("Constant")
    logits = _op("Einsum", query, key)
    mixed = _op("Einsum", _op("Softmax", _op("Multiply", logits, scale)), value)

    def swapped(tokens: Any) -> Any:
        return ops.transpose(tokens, np.array([0, 2, 1, 3]))

    def fused(found: dict[Any, Any]) -> Any:
        equations = [found[node].get_node().get_attributes()["equation"] for node in (logits, mixed)]
        if equations != ["BTNH,BSNH->BNTS", "BNTS,BSNH->BTNH"]:
            return None
        products = ops.matmul(swapped(found[query]), swapped(found[key]), False, True)
        weights = ops.softmax(ops.multiply(products, found[scale]), 3)
        return swapped(ops.matmul(weights, swapped(found[value]), False, False))

    return _Rewrite(mixed, fused)
