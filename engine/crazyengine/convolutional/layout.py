"""A layout of planes says how positions become a convolutional network's input."""

import functools
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from crazyengine.convolutional.blocks import PLACED_BLOCK, POCKETS, VARIANT, Block
from crazyengine.convolutional.decode import ALL_ROWS_PLAYABLE, decode_all
from crazyengine.convolutional.planes import Encoder, encode_all
from crazyengine.encoding.policy import PolicyOrder, policy_order
from crazyengine.errors import InputError
from crazyengine.interfaces import INPUT, POLICY, VALUE, WIDTHS_OF_OPTIONAL_OUTPUTS, Layout, NetworkKind, PortShapes
from crazyengine.jit import Array
from crazyengine.rules.lookup import playable_variants
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.position import POSITION


@dataclass(frozen=True)
class PlaneLayout:
    """A named list of blocks. Its planes are either integers, as datasets store them, or normalized for a network."""

    name: str
    variant: str
    kind: NetworkKind
    blocks: tuple[Block, ...]
    version: str | None = None  # The input version in CrazyAra's file names, if the layout is one of CrazyAra's.

    board: ClassVar[tuple[int, int]] = (8, 8)  # The numbers of ranks and files.
    learns_from_mirroring: ClassVar[bool] = True

    @property
    def family(self) -> str:
        return "crazyara" if self.version else self.name.rpartition("-")[2]

    @property
    def channels(self) -> int:
        return sum(block.planes for block in self.blocks)

    @property
    def shape(self) -> tuple[int, int, int]:
        ranks, files = self.board
        return self.channels, ranks, files

    def policy(self, flat: bool = False) -> PolicyOrder:
        """The order of the policy map, or that of the flat list."""
        kinds = {block.kind for block in self.blocks}
        # A layout with variant planes serves antichess too, where a pawn may promote to a king.
        return policy_order(drops=POCKETS in kinds, king_promotions=VARIANT in kinds, flat=flat)

    def policy_of_size(self, size: int) -> PolicyOrder:
        """The order of a policy with this many entries. Raises InputError if neither order has that size."""
        for flat in (False, True):
            if self.policy(flat).size == size:
                return self.policy(flat)
        raise InputError(
            f"A policy of {size} entries does not fit the layout {self.name}, "
            f"which has {self.policy().size} as a map and {self.policy(flat=True).size} as a flat list."
        )

    def policy_of_ports(self, shapes: PortShapes, name: object) -> PolicyOrder:
        wanted_shapes: dict[str, tuple[int, ...]] = {INPUT: self.shape, VALUE: (1,)}
        for port, width in WIDTHS_OF_OPTIONAL_OUTPUTS.items():
            if port in shapes:
                wanted_shapes[port] = (width,)
        for port, shape in wanted_shapes.items():
            if tuple(shapes.get(port, ()))[1:] != shape:
                raise InputError(f"{name} is damaged: in the layout {self.name} it needs {port} of the shape {shape}.")

        policy_shape = shapes.get(POLICY, ())
        if len(policy_shape) != 2 or not isinstance(policy_shape[1], int):
            raise InputError(f"{name} is damaged: it needs {POLICY} with a fixed number of columns.")
        return self.policy_of_size(policy_shape[1])

    def blank_inputs(self, rows: int) -> Array:
        return np.zeros((rows, *self.shape), np.float32)

    def encoder(self, normalize: bool = True) -> Encoder:
        """A new encoder for the kernels."""
        planes = [block.planes for block in self.blocks]
        placed_blocks = np.empty(len(planes), PLACED_BLOCK)
        placed_blocks["kind"] = [block.kind for block in self.blocks]
        placed_blocks["channel"] = np.cumsum(planes) - planes
        placed_blocks["planes"] = planes
        return Encoder(
            blocks=placed_blocks,
            scales=np.repeat([1 / block.divisor if normalize else 1.0 for block in self.blocks], planes),
            square_roots=np.repeat([block.square_root if normalize else False for block in self.blocks], planes),
            squares=np.zeros(self.channels, np.int64),
            numbers=np.zeros(self.channels, np.int64),
            moves=np.zeros(MAX_MOVES, np.int16),
        )

    @functools.cached_property
    def _normalizing_encoder(self) -> Encoder:
        return self.encoder()

    def encode_batch(self, positions: Array, policy_indices: Array) -> tuple[Array, Array]:
        return self.encode(positions), policy_indices

    def encode(self, positions: Array, normalize: bool = True) -> Array:
        """The planes as [positions, channels, 8, 8]: float32 for a network, or the int16 that datasets store."""
        planes = np.empty((len(positions), self.channels, 64), np.float32 if normalize else np.int16)
        encoder = self._normalizing_encoder.with_own_scratch() if normalize else self.encoder(normalize=False)
        encode_all(np.ascontiguousarray(positions), encoder, planes)
        return planes.reshape(-1, *self.shape)

    def normalize(self, planes: Array) -> Array:
        """Turn stored planes into those that a network gets."""
        encoder = self.encoder()
        scaled: Array = planes * encoder.scales.astype(np.float32)[:, None, None]
        scaled[..., encoder.square_roots, :, :] **= 0.5
        return scaled

    def check_shape(self, planes: Array) -> None:
        """Raise InputError unless each row of `planes` has this layout's shape."""
        if planes.shape[1:] != self.shape:
            raise InputError(f"The layout {self.name} has planes of {self.shape}, not {planes.shape[1:]}.")

    def decode(self, planes: Array, normalized: bool = False) -> Array:
        """The positions that [rows, channels, 8, 8] planes show. Raises InputError if a row is no playable position."""
        self.check_shape(planes)
        encoder = self.encoder()
        stored = planes.reshape(len(planes), self.channels, 64)
        if normalized:
            exponents = np.where(encoder.square_roots, 2, 1)
            stored = np.rint(stored ** exponents[:, None] / encoder.scales[:, None])
        positions = np.zeros(len(planes), POSITION)
        positions["variant"] = playable_variants(self.variant)[0].code
        bad_row = decode_all(np.ascontiguousarray(stored, np.int16), encoder, positions)
        if bad_row != ALL_ROWS_PLAYABLE:
            raise InputError(f"Row {bad_row} of the planes is no possible position in the layout {self.name}.")
        return positions


def as_plane_layout(layout: Layout) -> PlaneLayout:
    """Return the layout for code that stores, reads or convolves planes. Raises InputError if it has none."""
    if not isinstance(layout, PlaneLayout):
        raise InputError(
            f"The layout {layout.name} has no planes to store or decode. Its features are made from games."
        )
    return layout
