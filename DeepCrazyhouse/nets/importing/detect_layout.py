"""Telling the layout and the outputs of a network that does not state them."""

import re
from collections.abc import Mapping
from typing import TypeVar

import onnx

from crazyengine.encoding.layouts import LAYOUT_FAMILIES, LAYOUTS, Layout, fitting_layouts
from crazyengine.errors import InputError, unknown_name
from crazyengine.inference import AUXILIARY, INPUT, PLIES, POLICY, VALUE, WDL
from DeepCrazyhouse.nets.models import port_shapes

T = TypeVar("T")

_OUTPUTS_BY_WIDTH = {1: PLIES, 3: WDL, 4: AUXILIARY}
VERSION_IN_NAME = re.compile(r"-v(\d+\.\d+)")


def name_outputs(widths: Mapping[T, int]) -> dict[str, T]:
    """The value is the first single number, and the policy is the widest."""
    value, policy = min(widths, key=widths.__getitem__), max(widths, key=widths.__getitem__)
    if widths[value] != 1 or widths[policy] in _OUTPUTS_BY_WIDTH:
        raise InputError(f"A model needs a value and a policy, but its outputs have {[*widths.values()]} numbers.")
    extra = {head: width for head, width in widths.items() if head != value and width in _OUTPUTS_BY_WIDTH}
    return {VALUE: value, POLICY: policy} | {_OUTPUTS_BY_WIDTH[width]: head for head, width in extra.items()}


def recognize_layout(model: onnx.ModelProto, name: str, wanted: str | None = None) -> Layout:
    """By its shapes, and then by `wanted` or else the version in its file's `name`. Raises InputError in doubt."""
    if wanted and wanted not in (known := [*LAYOUTS, *LAYOUT_FAMILIES]):
        raise unknown_name("layout", wanted, known)
    shapes, version = port_shapes(model), VERSION_IN_NAME.search(name)
    fitting = found = fitting_layouts(shapes[INPUT][1:], shapes[POLICY][1])
    described = f"{name} takes {shapes[INPUT][1]} planes and has a policy of {shapes[POLICY][1]}, which fits"
    if not fitting:
        raise InputError(
            f"{described} none of the layouts {', '.join(f'{n} ({own.channels})' for n, own in LAYOUTS.items())}."
        )
    if wanted:
        found = [own for own in fitting if wanted in (own.name, own.family)]
    elif version:  # CrazyAra's own exporter writes 2.0 for 2.8
        found = [own for own in fitting if own.version and own.version[0] == version[1].partition(".")[0]]
    if len(found) != 1:
        claim = f", not {wanted}" if wanted else f", but its name says version {version[1]}" if version else ""
        raise InputError(
            f"{described} {' and '.join(own.name for own in fitting)}{claim}. Name its layout with --layout."
        )
    return found[0]
