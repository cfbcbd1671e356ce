"""What the trainer needs of its games, and how it chooses the positions to validate on."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from crazyengine.convolutional.layout import as_plane_layout
from crazyengine.errors import InputError
from crazyengine.interfaces import Layout
from crazyengine.jit import Array
from crazyengine.rules.variants import covers
from DeepCrazyhouse.data.loader.groups import PartReader
from DeepCrazyhouse.data.samples import Samples, join_samples
from DeepCrazyhouse.data.store.manifest import PartRecord
from DeepCrazyhouse.data.store.planes import samples_from_planes

_FINGERPRINT_DIGITS = 16


@runtime_checkable
class TrainingData(PartReader, Protocol):
    """Games to train and validate on, divided into parts. A Dataset is one such source, and a replay window another.

    The parts' records decide the order of the batches and the fingerprints by which a continued run recognizes its
    games. A part need not be a file: the trainer reads it only through `games` and `samples`.
    """

    @property
    def folder(self) -> Path:
        """The folder that messages and run.json name as the origin of the games."""

    @property
    def variant(self) -> str:
        """The variant of the games."""

    def layout(self, name: str | None = None) -> Layout:
        """Return the layout of this name, or the default one. Raises InputError if the games cannot be read in it."""

    def parts(self, split: str) -> list[PartRecord]:
        """Return the parts of a split, always in the same order."""

    def first_split(self, *wanted: str) -> str:
        """Return the first of these splits that has games. Raises InputError if none has."""

    def sample_positions(self, split: str, count: int, /) -> Samples:
        """Return all positions of a split, or a fixed random choice of about `count`."""


class ValidationSet(NamedTuple):
    samples: Samples
    fingerprint: str  # It changes when the validation games do.


def check_fit(layout: Layout, data: TrainingData) -> None:
    """Raise InputError unless a network with this layout can read the games."""
    if not covers(layout.variant, data.variant):
        raise InputError(f"The model is for {layout.variant}, but {data.folder} holds {data.variant} games.")
    data.layout(layout.name)


def validation_split(data: TrainingData) -> str:
    """Return "val", or the split that stands in if there are no validation games."""
    return "val" if data.parts("val") else data.first_split("train", "test")


def validation_set_of_batches(batches: Iterable[Any], layout: Layout) -> ValidationSet:
    """Decode a user's batches of (planes, value, policy) arrays, as CrazyAra's trainer takes them."""
    pieces = []
    for batch in batches:
        planes, value, policy = map(_as_numpy, batch[:3])
        if policy.ndim == 1:
            raise InputError(
                "Validation batches need whole policy vectors: an index does not say which order it is in."
            )
        pieces.append(samples_from_planes(as_plane_layout(layout), planes, value, policy))
    samples = join_samples(pieces)
    digest = hashlib.sha256(samples.target_labels.tobytes()).hexdigest()
    return ValidationSet(samples=samples, fingerprint=digest[:_FINGERPRINT_DIGITS])


def _as_numpy(array: Any) -> Array:
    converted: Array = array.asnumpy() if hasattr(array, "asnumpy") else np.asarray(array)
    return converted
