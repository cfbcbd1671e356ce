"""One conversion from start to end: open or create the dataset, convert the inputs, accept them and report."""

import itertools
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crazyengine.convolutional.layout import as_plane_layout
from crazyengine.errors import InputError
from crazyengine.kinds import find_layout
from crazyengine.rules.variants import XIANGQI
from DeepCrazyhouse.cluster import open_cluster
from DeepCrazyhouse.data.convert import messages
from DeepCrazyhouse.data.convert.bundles import inputs_of, refuse_partial_change
from DeepCrazyhouse.data.convert.chunk_task import ChunkTask, pack_chunk, parse_chunk
from DeepCrazyhouse.data.convert.request import ConversionRequest
from DeepCrazyhouse.data.convert.scheduler import SourceScheduler
from DeepCrazyhouse.data.convert.source_chunks import SourceChunks, detect_variant
from DeepCrazyhouse.data.crazyara.rec_converter import claim_records, write_records
from DeepCrazyhouse.data.pgn.chunks import Chunk
from DeepCrazyhouse.data.pgn.comments import comment_is_open
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.data.positions.forms import FORMS
from DeepCrazyhouse.data.positions.reader import PositionChunk
from DeepCrazyhouse.data.store.bad_games import BAD_GAMES_FOLDER, bad_game_lines
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.dataset_writer import DatasetWriter, claim_for_games, existing_manifest
from DeepCrazyhouse.data.store.game_keys import KeyIndex
from DeepCrazyhouse.data.store.manifest import (
    SPLITS,
    ConversionSettings,
    Format,
    GameLimit,
    Manifest,
    SourceRecord,
    count_skipped,
)
from DeepCrazyhouse.data.store.overlap import count_overlap, stored_overlap
from DeepCrazyhouse.data.store.parts import folder_of_split
from DeepCrazyhouse.data.store.repeats import RepeatFinder
from DeepCrazyhouse.storage import sole_writer

CHUNK_BYTES: dict[Format, int] = {"games": 8 << 20, "planes": 1 << 20, "rec": 8 << 20}
_WORKERS_PER_UNPACKING_THREAD = 3  # Unpacking is at most a third of the work.
_BLOCK_OF_ONE_BYTE = b"BINP\1\0\0\0\0"  # No reader finds a position in this, but each runs its kernels.


class NoGamesError(InputError):
    """The inputs have no game, or the filters have left none."""


@dataclass(frozen=True)
class ConversionReport:
    """What the dataset holds from the inputs of one call, whether they were converted now or earlier.

    `skipped` counts second copies as "duplicate", and games whose moves lie in another split as "leak". The last two
    fields count what is stored, over the whole dataset: the games that repeat another game's starting position and
    moves, and the validation and test games that are also training games.
    """

    variant: str
    games: int
    positions: int
    new_games: int
    skipped: dict[str, int]
    seconds: float
    duplicates: int = 0
    leaked: int = 0


def run_conversion(request: ConversionRequest, sources: list[Source]) -> ConversionReport:
    """Add the sources' games to the dataset. Raises NoGamesError if no game is kept."""
    folder = request.folder
    if folder.is_dir():
        claim_for_games(folder, allow_converted_parts=True)
    with sole_writer(folder), open_cluster(request.ray_address, request.workers) as cluster:
        manifest = existing_manifest(folder)
        if manifest:
            _refuse_mismatch(request, manifest)
            refuse_partial_change(sources, manifest.versions, request.settings_for(manifest.variant, manifest.versions))
        format = _choose_format(request, manifest)
        _compile_kernels(format, sources)

        start_time = time.perf_counter()
        for source in sources:
            source.unpacking_threads = request.workers // _WORKERS_PER_UNPACKING_THREAD
        inputs = inputs_of(sources, manifest.versions if manifest else [], CHUNK_BYTES[format])
        manifest = manifest or _new_manifest(request, format, inputs)
        writer = DatasetWriter(folder, manifest)
        _claim_names(writer, request.settings)
        scheduler = SourceScheduler(writer, request, cluster)
        new_games = scheduler.run(inputs)

        versions = list(scheduler.versions.values())
        bad_games = list(itertools.islice(bad_game_lines(folder, versions), messages.BAD_GAMES_SHOWN))
        messages.warn_of_lookalikes(versions, manifest.variant)
        _accept_or_fail(writer, scheduler.versions, bad_games)
        # Duplicates and leaks are counted again only if the games changed.
        overlap = None if new_games else stored_overlap(manifest)
        overlap = overlap or count_overlap(writer.index, manifest.parts)
        manifest.overlap = overlap
        writer.finish()
        dataset = Dataset(folder)
        if manifest.format == "rec":
            for split in SPLITS:
                write_records(dataset, split, as_plane_layout(dataset.layout()), folder)
        messages.warn_of_sources(versions)
        messages.explain_scored_positions(versions)
        messages.warn_of_bad_games(bad_games, writer)
    messages.warn_of_overlap(dataset, overlap)
    dataset.warn_if_half_converted()
    parts = [part for version in versions for part in version.parts]
    return ConversionReport(
        variant=manifest.variant,
        games=sum(part.games for part in parts),
        positions=sum(part.positions for part in parts),
        new_games=new_games,
        skipped=count_skipped(versions),
        seconds=time.perf_counter() - start_time,
        duplicates=overlap.duplicates,
        leaked=sum(overlap.leaked.values()),
    )


def _refuse_mismatch(request: ConversionRequest, manifest: Manifest) -> None:
    """Raise InputError if the request names another variant, format or layout than the existing dataset has."""

    def check(name: str, *, wanted: str | None, stored: str | None) -> None:
        if wanted and wanted != stored:
            shown = stored or "none, since it stores games"
            raise InputError(f"{request.folder} has the {name} {shown}, not {wanted}. Choose another output folder.")

    layout = find_layout(request.layout, manifest.variant).name if request.layout else None
    check("variant", wanted=request.variant, stored=manifest.variant)
    check("format", wanted=request.format, stored=manifest.format)
    check("layout", wanted=layout, stored=manifest.layout)


def _choose_format(request: ConversionRequest, manifest: Manifest | None) -> Format:
    requested: Format = request.format or ("planes" if request.layout else "games")
    format = manifest.format if manifest else requested
    if format == "games" and request.layout:
        raise InputError("The games format serves every layout: choose it when training, with --layout.")
    return format


def _compile_kernels(format: Format, sources: list[Source]) -> None:
    """Convert a game of one move, so that the time in the report does not include compiling."""
    chunk = Chunk(b"1. e4 1-0", at_end=True)
    task = ChunkTask(
        variant="chess",
        planes_layout=find_layout(None, "chess").name if format == "planes" else None,
        settings=ConversionSettings(),
        source_name="",
    )
    parsed = parse_chunk(task, chunk)
    pack_chunk(task, GameLimit(), parsed, RepeatFinder(unique=False).find(parsed.keys, parsed.split_ids))
    count_overlap(KeyIndex(Path(), "chess"), [])
    comment_is_open(np.frombuffer(chunk.text, np.uint8), 0)
    names = " ".join(source.name for source in sources)
    for form in FORMS.values():
        if any(suffix in names for suffix in form.suffixes):
            parse_chunk(task, PositionChunk([_BLOCK_OF_ONE_BYTE], form.name))


def _new_manifest(request: ConversionRequest, format: Format, inputs: list[SourceChunks]) -> Manifest:
    variant = request.variant or detect_variant(inputs)
    if variant == XIANGQI:
        if request.format not in (None, "planes"):
            raise InputError("Xiangqi is stored in the planes format.")
        format = "planes"
    if format == "games":
        return Manifest(variant=variant, format=format, layout=None)
    layout = as_plane_layout(find_layout(request.layout or "crazyara", variant))
    return Manifest(variant=variant, format=format, layout=layout.name)


def _claim_names(writer: DatasetWriter, settings: ConversionSettings) -> None:
    """Raise NameTakenError, before any work is done, if another file has a name that the conversion may need."""
    manifest = writer.manifest
    with_planes = manifest.planes_layout is not None
    split_folders = [folder_of_split(split, with_planes=with_planes) for split in settings.splits]
    writer.claim_folders([*split_folders, BAD_GAMES_FOLDER])
    if manifest.format == "rec":
        for split in sorted(set(settings.splits) | {part.split for part in manifest.parts}):
            claim_records(writer.folder, split)


def _accept_or_fail(writer: DatasetWriter, pending: dict[str, SourceRecord], bad_games: list[str]) -> None:
    """Accept the inputs' new versions. If they have no game, leave the dataset as it was and raise InputError."""
    versions = list(pending.values())
    has_games = any(version.parts for version in versions)
    # It is no failure if the games were skipped because the dataset has them already.
    if has_games or count_skipped(versions).keys() & {"duplicate", "leak"}:
        for key in pending:
            writer.accept(key)
        return
    for key in pending:
        writer.reject(key)
    writer.finish()
    raise NoGamesError(messages.why_no_game_was_kept(versions, writer.manifest.variant, bad_games))
