"""The setting `freeze`, which keeps some layers of a network as they are."""

import copy
import fnmatch
import re
from collections.abc import Collection, Sequence

import onnx

from crazyengine.errors import InputError


def _matches(name: str, pattern: str) -> bool:
    """Tell whether a pattern covers a weight. `block1` covers `block1.conv.weight`, but not `block10`."""
    return fnmatch.fnmatchcase(name, pattern) or re.match(rf"{re.escape(pattern.rstrip('._'))}[._]", name) is not None


def frozen_names(patterns: Sequence[str], weight_names: Collection[str]) -> list[str]:
    """Return the weights that the patterns cover. Raises InputError if one covers none, or if none would be left."""
    for pattern in patterns:
        if not any(_matches(name, pattern) for name in weight_names):
            layers = ", ".join(dict.fromkeys(name.partition(".")[0] for name in weight_names))
            raise InputError(f"freeze names {pattern!r}, but the network's layers are: {layers}.")
    frozen = [name for name in weight_names if any(_matches(name, pattern) for pattern in patterns)]
    if len(frozen) == len(weight_names):
        raise InputError("Nothing would be trained: freeze covers every layer.")
    return frozen


def with_frozen_statistics(model: onnx.ModelProto, patterns: Sequence[str]) -> onnx.ModelProto:
    """Return a copy in which each frozen batch normalization has a momentum of 1.

    Both back ends then normalize by the running statistics, as in play, and leave them as they are.
    """
    model = copy.deepcopy(model)
    for node in model.graph.node:
        if node.op_type == "BatchNormalization" and any(_matches(node.input[1], pattern) for pattern in patterns):
            others = [attribute for attribute in node.attribute if attribute.name != "momentum"]
            del node.attribute[:]
            node.attribute.extend([*others, onnx.helper.make_attribute("momentum", 1.0)])
    return model
