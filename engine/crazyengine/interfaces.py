"""What every kind of network provides: layouts, evaluators and simulations. `kinds` lists the kinds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import chess

from crazyengine.encoding.policy import PolicyOrder
from crazyengine.jit import Array
from crazyengine.tunables import SearchSettings

# The names of a model's input and outputs, which ONNX code calls its ports. They are CrazyAra's.
INPUT = "data"
VALUE = "value_out"
POLICY = "policy_out"
AUXILIARY = "auxiliary_out"
WDL = "wdl_out"
PLIES = "plys_to_end_out"

WIDTHS_OF_OPTIONAL_OUTPUTS = {AUXILIARY: 4, WDL: 3, PLIES: 1}

PortShapes = Mapping[str, Sequence[int | str]]


class Layout(Protocol):
    """Says how positions become a network's inputs. Models and datasets store its name, so it must never change."""

    @property
    def name(self) -> str: ...

    @property
    def variant(self) -> str:
        """The variant served, or ALL_VARIANTS. `find_layout` narrows that for a network that has seen only one."""

    @property
    def kind(self) -> "NetworkKind": ...

    @property
    def learns_from_mirroring(self) -> bool:
        """Whether training may swap left and right in a position."""

    @property
    def family(self) -> str:
        """The layout's key in LAYOUT_FAMILIES."""

    def encode(self, positions: Array) -> Array:
        """Return the network's inputs, with one row for each position."""

    def encode_batch(self, positions: Array, policy_indices: Array) -> tuple[Array, Array]:
        """Return the inputs, and the column of the policy output for each entry of `policy_indices`.

        Each row of `policy_indices` lists a position's legal moves, in the order of the move generator.
        """

    def blank_inputs(self, rows: int) -> Array:
        """Return inputs of zeros. Where a row lists moves, it has room for one."""

    def policy(self) -> PolicyOrder:
        """Return the usual order of the moves in a policy target."""

    def policy_of_size(self, size: int) -> PolicyOrder:
        """Return the order for a network with so many logits. Raises InputError if there is none."""

    def policy_of_ports(self, shapes: PortShapes, name: object) -> PolicyOrder:
        """Return the order for the model `name`. Raises InputError unless its ports suit this layout."""


class Evaluator(Protocol):
    """A network that is ready to evaluate the inputs of its layout."""

    @property
    def layout(self) -> Layout: ...

    @property
    def policy(self) -> PolicyOrder: ...

    @property
    def outputs(self) -> Sequence[str]: ...

    @property
    def metadata(self) -> Mapping[str, str]: ...

    def __call__(self, inputs: Array, outputs: Sequence[str] | None = None, /) -> Mapping[str, Array]: ...


class Simulations(Protocol):
    """Runs the simulations in a forest's trees."""

    @property
    def evaluations(self) -> int:
        """How many positions the network has evaluated."""

    def step(self) -> bool:
        """Run a few simulations. Returns False once every search has finished."""

    def clear(self) -> None:
        """Forget all that is kept outside the trees."""


@dataclass(frozen=True, kw_only=True)
class NetworkKind:
    """All in which the engine treats one kind of network otherwise than another. A layout has it as its `kind`."""

    name: str

    # Turns a model that ONNX Runtime has loaded into the evaluator that the search takes. That one passes unchanged.
    fastest_form: Callable[[Evaluator], Evaluator]
    # Gives an evaluator with the same kernels, which can search on the compiler's thread while the real one plays.
    stand_in: Callable[[Evaluator], Evaluator]
    # Takes an evaluator, a board and its row of the policy output, and returns the legal moves with their logits.
    move_logits: Callable[[Evaluator, chess.Board, Array], tuple[list[chess.Move], Array]]
    boards_per_call: int  # So many are evaluated together outside a search.
    runs_on_gpu: bool

    simulations: Callable[..., Simulations]  # `Forest` shows the arguments.
    cache_share: float  # The share of a forest's memory that caches evaluations.
    search_settings: SearchSettings  # A model may overrule them.

    analysis_nodes: int  # The usual budget for a position of a game that is reviewed.
    tuning_nodes: int  # The usual search of a move in the games of `tune`.
    last_doubling_depth: int  # UCI's depth at which a search takes about a tenth of a second.

    def __repr__(self) -> str:
        return f"<NetworkKind {self.name}>"
