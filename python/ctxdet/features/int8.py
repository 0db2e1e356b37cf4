"""Rewriting an ONNX graph's linear layers as ONNX Runtime's 8-bit products.

The runtime gives each input one scale as it runs, so no images are needed for calibration. A few
large values would take up that scale: those of some channels after a layer norm, and those of
some tokens within an MLP. Evening out both halves the error, at almost no cost.
"""

from collections import defaultdict
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from ctxdet._utils.arrays import Array

_DOMAIN = "com.microsoft"
_LARGEST_WEIGHT = 63  # without VNNI, a pair of products must fit in 16 bits
_NORMED_RANGE = 3  # standard deviations
_MIGRATED = 2 / 3  # how much of a channel's range moves into the weights, as in SmoothQuant
_ONE_LEFT_IN = 12  # layers, at the start: on plain images they cause over half of the error
_TINY = 1e-6


def quantise(model: Any) -> int:
    """Changes the model in place, and tells how many layers it has rewritten."""
    graph = model.graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    linear = [
        node
        for node in graph.node
        if node.op_type == "MatMul" and np.ndim(constants.get(node.input[1], 0)) == 2
    ]
    rewritten = linear[len(linear) // _ONE_LEFT_IN :]
    weights = {node.output[0]: constants[node.input[1]] for node in rewritten}
    _even_out_channels(graph, constants, weights)
    nodes = []
    for node in graph.node:
        name = node.output[0]
        nodes += _product(node, weights[name], constants) if name in weights else [node]
    used = {name for node in nodes for name in node.input}
    kept = [numpy_helper.from_array(own, name) for name, own in constants.items() if name in used]
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")  # it is that of the traced example
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))
    model.opset_import.append(helper.make_opsetid(_DOMAIN, 1))
    return len(weights)


def _even_out_channels(graph: Any, constants: dict[str, Array], weights: dict[str, Array]) -> None:
    """Divides a layer norm's channels, and multiplies the rows of the weights that read them."""
    readers = defaultdict(list, {output.name: [output.name] for output in graph.output})
    for node in graph.node:
        for name in node.input if node.op_type != "Shape" else ():
            readers[name].append(node.output[0])
    for norm in (node for node in graph.node if node.op_type == "LayerNormalization"):
        name, affine = norm.output[0], [constants.get(own) for own in norm.input[1:]]
        layers = readers[name]
        if not layers or not set(layers) <= weights.keys() or any(own is None for own in affine):
            continue
        gain, *bias = np.array(affine)
        ranges = _NORMED_RANGE * np.abs(gain) + np.abs(bias).sum(axis=0) + _TINY
        largest = np.max([np.abs(weights[layer]).max(axis=1) for layer in layers], axis=0) + _TINY
        scales = (ranges**_MIGRATED / largest ** (1 - _MIGRATED)).astype(np.float32)
        for index, values in enumerate((gain, *bias), 1):
            norm.input[index] = f"{name}/{index}"  # other norms may share the constant
            constants[norm.input[index]] = values / scales
        weights |= {layer: weights[layer] * scales[:, None] for layer in layers}


def _product(node: Any, weights: Array, constants: dict[str, Array]) -> list[Any]:
    nodes = []

    def constant(values: Array) -> str:
        name = f"int8/{len(constants)}"
        constants[name] = values
        return name

    def add(operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{node.output[0]}/{operator}"
        nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    tokens, steps = node.input[0], (np.abs(weights).max(axis=0) + _TINY) / _LARGEST_WEIGHT
    layer = constant(np.rint(weights / steps).astype(np.int8)), constant(steps)
    if len(weights) > weights.shape[1]:  # an MLP's second layer
        largest = add("ReduceMax", add("Abs", tokens), axes=[-1])
        scales = add("Add", largest, constant(np.array(_TINY, np.float32)))
        product = add("DynamicQuantizeMatMul", add("Div", tokens, scales), *layer, domain=_DOMAIN)
        add("Mul", product, scales)
    else:
        add("DynamicQuantizeMatMul", tokens, *layer, domain=_DOMAIN)
    nodes[-1].output[0] = node.output[0]
    return nodes
