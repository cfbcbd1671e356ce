"""What a kind of network consists of."""

import enum
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import onnx

from crazyengine.errors import InputError
from crazyengine.interfaces import Evaluator, Layout
from crazyengine.jit import Array
from DeepCrazyhouse.backends.base import Backend, BackendSettings, Machine
from DeepCrazyhouse.settings import Settings


class Capability(enum.Enum):
    """What some kinds of network can do, and others cannot."""

    RUNTIMES = enum.auto()  # It plays on any device and in any runtime, not only on the CPU.
    INFERENCE_THREADS = enum.auto()  # Several threads can share one evaluation.
    GPU_TRAINING = enum.auto()  # This includes use_bf16 and use_compile.
    MUON = enum.auto()
    UNMASKED_POLICY = enum.auto()  # It trains with mask_illegal_moves=false.
    OWN_BLOCK = enum.auto()  # A user's Gluon block can take its inputs.
    OWN_LOSS = enum.auto()
    DEPTH = enum.auto()  # It has the settings blocks and channels, which a sweep can trade against each other.
    CRAZYARA_EXPORT = enum.auto()
    MXNET_EXPORT = enum.auto()
    MXNET_INT8 = enum.auto()
    FLOAT16 = enum.auto()
    CALIBRATION = enum.auto()  # Its int8 form depends on sample positions, and can leave layers out.


class ShapeSettings(Settings):
    """The base class of each kind's settings that shape a network."""

    model_type: str = "small"


class LiveNetwork(Evaluator, Protocol):
    """A network that takes new arrays while searches are using it."""

    @property
    def arrays(self) -> Mapping[str, Array]: ...

    def set_arrays(self, arrays: Mapping[str, Array]) -> None: ...


class LivePlay(NamedTuple):
    """How a network plays while it is being trained, without a model file in between."""

    # From a back end's weights and a precision to the arrays that play.
    playing_arrays: Callable[[Mapping[str, Array], str], Mapping[str, Array]]
    open_network: Callable[[Layout, Mapping[str, Array]], LiveNetwork]


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingKind:
    """A kind of network: its settings, and how it is built, trained and quantized.

    The functions that take settings or a layout get those of the kind's own classes.
    """

    name: str
    model_types: Sequence[str]
    layout_family: str | None = None  # The layouts that it takes by default. None takes the dataset's.
    train_preset: str | None = None  # Its defaults for `train`, if they are not the general ones.
    rl_preset: str | None = None
    shape_settings: type[ShapeSettings]
    size_words: str  # What a message says that such a network has, such as "blocks and channels".
    unused_settings: Mapping[str, str] = field(default_factory=dict)  # As in `Settings.unused_keys`.
    refusals: Mapping[Capability, str] = field(default_factory=dict)  # The message for each capability that it lacks.

    # From the shape settings and the layout that was named to the layout of a new network.
    chosen_layout: Callable[[Any, Any], Layout] = lambda shape, layout: layout
    # From the shape settings and a model to start from to a model that has that shape, as far as one can be made.
    reshaped_start: Callable[[Any, onnx.ModelProto], onnx.ModelProto] = lambda shape, model: model
    # From the shape settings to the ones that a model's metadata states, with the defaults filled in.
    full_shape: Callable[[Any], dict[str, Any]]
    # From the shape settings, a layout and a seed to an untrained graph.
    build_graph: Callable[[Any, Any, int], onnx.ModelProto]
    # The floating-point operations of a model's forward pass for one position.
    count_flops: Callable[[onnx.ModelProto], int]
    # From a network and its layout to a context that restores the framework's global settings afterwards.
    open_backend: Callable[[Any, Any, BackendSettings, Machine], AbstractContextManager[Backend]]
    # From a model, sample inputs, the calibration method and the nodes that stay float32 to an int8 graph.
    quantize: Callable[[onnx.ModelProto, Array, str, Sequence[str]], onnx.ModelProto]
    # From an int8 model to a float32 graph that computes the same.
    dequantize: Callable[[onnx.ModelProto], onnx.ModelProto] | None = None
    live_play: LivePlay | None = None

    def has(self, capability: Capability) -> bool:
        return capability not in self.refusals

    def require(self, capability: Capability) -> None:
        """Raise InputError, with the kind's own reason, if it lacks a capability."""
        if not self.has(capability):
            raise InputError(self.refusals[capability])
