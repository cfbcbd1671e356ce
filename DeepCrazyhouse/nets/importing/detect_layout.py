"""Works out the input layout and the meaning of the outputs for a network that does not state them."""

import re
from collections.abc import Mapping
from typing import TypeVar

import onnx

from crazyengine.convolutional.layouts import PLANE_LAYOUTS, fitting_layouts
from crazyengine.errors import InputError, unknown_name
from crazyengine.interfaces import AUXILIARY, INPUT, PLIES, POLICY, VALUE, WDL, Layout
from crazyengine.kinds import LAYOUT_FAMILIES
from DeepCrazyhouse.nets import models

Head = TypeVar("Head")
"""Whatever identifies an output in the other tool's graph."""

OUTPUT_NAMES = (VALUE, POLICY, AUXILIARY, WDL, PLIES)

_EXTRA_OUTPUTS_BY_WIDTH = {1: PLIES, 3: WDL, 4: AUXILIARY}
_VERSION_IN_FILE_NAME = re.compile(r"-v(?P<version>(?P<major>\d+)\.\d+)")


def name_outputs(widths: Mapping[Head, int]) -> dict[str, Head]:
    """Give the heads our names, judging by how many numbers each puts out for a position.

    The value is the first head with a single number, and the policy is the widest. A head of no known width is left
    out. Raises InputError if there is no value or no policy.
    """
    value = min(widths, key=lambda head: widths[head])
    policy = max(widths, key=lambda head: widths[head])
    if widths[value] != 1 or widths[policy] in _EXTRA_OUTPUTS_BY_WIDTH:
        raise InputError(f"A model needs a value and a policy, but its outputs have {list(widths.values())} numbers.")
    named = {VALUE: value, POLICY: policy}
    for head, width in widths.items():
        if head != value and width in _EXTRA_OUTPUTS_BY_WIDTH:
            named[_EXTRA_OUTPUTS_BY_WIDTH[width]] = head
    return named


def detect_layout(model: onnx.ModelProto, file_name: str, requested: str | None = None) -> Layout:
    """Return the layout that fits the shapes of the model's input and policy.

    The layout must also agree with the name or family that the user `requested`, or else with a version in the file's
    name, such as "-v3.0". Raises InputError unless exactly one layout remains.
    """
    known_names = [*PLANE_LAYOUTS, *LAYOUT_FAMILIES]
    if requested and requested not in known_names:
        raise unknown_name("layout", requested, known_names)

    shapes = models.port_shapes(model)
    input_shape = shapes[INPUT][1:]
    policy_size = shapes[POLICY][1]
    fitting = fitting_layouts(input_shape, policy_size)
    description = f"{file_name} takes {input_shape[0]} planes and has a policy of {policy_size}"
    if not fitting:
        listing = ", ".join(f"{name} ({layout.channels})" for name, layout in PLANE_LAYOUTS.items())
        raise InputError(f"{description}, which fits none of the layouts {listing}.")

    in_name = _VERSION_IN_FILE_NAME.search(file_name)
    if requested:
        candidates = [layout for layout in fitting if requested in (layout.name, layout.family)]
        conflict = f", not {requested}"
    elif in_name:
        # Only the major version counts, since CrazyAra's own exporter writes 2.0 for 2.8.
        candidates = [layout for layout in fitting if layout.version and layout.version[0] == in_name["major"]]
        conflict = f", but its name says version {in_name['version']}"
    else:
        candidates = fitting
        conflict = ""
    if len(candidates) != 1:
        listing = " and ".join(layout.name for layout in fitting)
        raise InputError(f"{description}, which fits {listing}{conflict}. Name its layout with --layout.")
    return candidates[0]
