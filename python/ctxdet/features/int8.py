"""Rewriting a transformer's graph for ONNX Runtime, with 8-bit products and fused attention.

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
    for node in _with_fused_attention(graph, constants):
        name = node.output[0]
        nodes += _product(node, weights[name], constants) if name in weights else [node]
    used = {name for node in nodes for name in node.input}
    kept = [numpy_helper.from_array(own, name) for name, own in constants.items() if name in used]
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")  # it is that of the traced example
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))
    model.opset_import.append(helper.make_opsetid(_DOMAIN, 1))
    return len(weights)


def _readers(graph: Any) -> dict[str, list[str]]:
    """For each value, the outputs that are computed straight from its numbers."""
    readers = defaultdict(list, {output.name: [output.name] for output in graph.output})
    for node in graph.node:
        for name in node.input if node.op_type != "Shape" else ():
            readers[name].append(node.output[0])
    return readers


def _with_fused_attention(graph: Any, constants: dict[str, Array]) -> list[Any]:
    """The nodes. A large map's attention matrices outgrow the caches, unless they go in blocks."""
    makers, readers = {node.output[0]: node for node in graph.node}, _readers(graph)
    replaced, constants["first axis"] = dict[str, list[Any]](), np.array([0])
    for softmax in (node for node in graph.node if node.op_type == "Softmax"):
        chain = [softmax.input[0], softmax.output[0], *readers[softmax.output[0]]]
        kinds = [makers[name].op_type for name in chain if name in makers]
        if kinds != ["MatMul", "Softmax", "MatMul"] or len(readers[chain[0]]) > 1:
            continue
        (queries, turned_keys), (_, values) = makers[chain[0]].input, makers[name := chain[2]].input
        parts = {f"{name}/q": queries, f"{name}/k": f"{name}/keys", f"{name}/v": values}
        # There is one image, so its heads can stand as a batch.
        replaced |= {chain[0]: [], chain[1]: []}
        replaced[name] = [
            helper.make_node("Transpose", [turned_keys], [f"{name}/keys"], perm=[0, 1, 3, 2]),
            *(helper.make_node("Squeeze", [parts[own], "first axis"], [own]) for own in parts),
            helper.make_node(
                "MultiHeadAttention",
                parts,
                [f"{name}/heads"],
                domain=_DOMAIN,
                num_heads=1,
                scale=1.0,
            ),
            helper.make_node("Unsqueeze", [f"{name}/heads", "first axis"], [name]),
        ]
    return [own for node in graph.node for own in replaced.get(node.output[0], [node])]


def _even_out_channels(graph: Any, constants: dict[str, Array], weights: dict[str, Array]) -> None:
    """Divides a layer norm's channels, and multiplies the rows of the weights that read them."""
    readers = _readers(graph)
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
