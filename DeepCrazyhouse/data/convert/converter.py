"""The converter's public face."""

import io
import itertools
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from crazyengine.cores import usable_cores
from crazyengine.encoding.layouts import find_layout
from crazyengine.errors import InputError, unknown_name
from crazyengine.rules.variants import XIANGQI, variant_name
from DeepCrazyhouse.cluster import open_cluster
from DeepCrazyhouse.data.convert.chunk_task import ChunkTask, games_within, make_files, read_games_in
from DeepCrazyhouse.data.convert.conversion import CHUNK_BYTES, Conversion, Input, detect_variant
from DeepCrazyhouse.data.convert.messages import warn_of_lookalikes, warn_of_overlap, warn_of_sources, why_nothing
from DeepCrazyhouse.data.crazyara.rec_converter import claim_records, write_records
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.chunks import Chunk
from DeepCrazyhouse.data.pgn.comments import comment_is_open
from DeepCrazyhouse.data.pgn.filters import Filters
from DeepCrazyhouse.data.pgn.inputs import find_sources
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.data.pgn.variant_tags import read_variant_tag
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.dataset_writer import PROBLEMS_FOLDER, DatasetWriter, existing_manifest
from DeepCrazyhouse.data.store.dump import game_texts
from DeepCrazyhouse.data.store.game_keys import KeySet, game_keys
from DeepCrazyhouse.data.store.key_index import KeyIndex
from DeepCrazyhouse.data.store.manifest import (
    DENSE_FOLDER,
    MANIFEST,
    SPLITS,
    ConversionSettings,
    Format,
    GameLimit,
    Manifest,
    count_skipped,
)
from DeepCrazyhouse.data.store.overlap import count_overlap, stored_overlap
from DeepCrazyhouse.data.store.part_reader import source_of
from DeepCrazyhouse.data.store.recordio_parts import holds_planes
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import StrPath, sole_writer

_BAD_GAMES_SHOWN = 5

Selection = tuple[list[io.StringIO], int, list[int], list[int], list[int]]


@dataclass(frozen=True)
class ConversionReport:
    """What the dataset holds from the inputs of one call, whether converted now or earlier.

    `duplicates` and `leaked` are of the whole dataset: the games that repeat another's start and moves, and the
    validation and test games that are also training games.
    """

    variant: str
    games: int
    positions: int
    new_games: int
    skipped: dict[str, int]
    seconds: float
    duplicates: int = 0
    leaked: int = 0


class PGN2PlanesConverter:
    """Converts PGN files in `pgn_dir` (a folder, a file or a list of them) into the dataset `data_dir`.

    The positional arguments are CrazyAra's, but by default nothing is limited or filtered. `min_elo_both` is a rating,
    or a mapping from variant names to ratings with "Chess" as the fallback. `dataset_type` is train, val, test or
    auto. `ray` is the address of a Ray cluster to convert on, or "local". `piece_letters` are those of another language
    than English, for king, queen, rook, bishop and knight, such as "KDTLS". `unique` skips the games that the dataset
    holds already.
    Further keywords are filters, as in docs/data.md. Bad input raises InputError.
    """

    def __init__(
        self,
        limit_nb_games_to_analyze: int = 0,
        nb_games_per_file: int | None = None,
        max_nb_files: int = 0,
        min_elo_both: int | Mapping[str, int] | None = None,
        termination_conditions: Sequence[str] | None = None,
        compression: str = "lz4",
        clevel: int = 5,
        log_lvl: int | None = None,
        dataset_type: str = "train",
        use_all_games: bool = False,
        first_pgn_to_analyze: str | None = None,
        min_number_moves: int = 0,
        *,
        pgn_dir: StrPath | Iterable[StrPath],
        data_dir: StrPath,
        variant: str | None = None,
        format: Format | None = None,
        layout: str | None = None,
        val_share: float = 0.05,
        max_games: int | None = None,
        workers: int | None = None,
        ray: str | None = None,
        piece_letters: str | None = None,
        unique: bool = False,
        **filters: Any,
    ) -> None:
        if format is not None and format not in CHUNK_BYTES:
            raise unknown_name("format", format, CHUNK_BYTES)
        if log_lvl is not None:
            log.setLevel(log_lvl)
        if termination_conditions and not use_all_games:
            filters["terminations"] = termination_conditions
        if min_number_moves:
            filters["min_plies"] = 2 * min_number_moves - 1
        if max_nb_files:
            nb_games_per_file = nb_games_per_file or 1000
            max_games = min(max_games or np.iinfo(int).max, max_nb_files * nb_games_per_file)
        self._inputs = [pgn_dir] if isinstance(pgn_dir, str) or not isinstance(pgn_dir, Iterable) else list(pgn_dir)
        self._folder, self._first_pgn = Path(data_dir).expanduser(), first_pgn_to_analyze
        self._variant = variant_name(variant) if variant else None
        self._format, self._layout = format, layout
        self._min_elo = None if use_all_games else min_elo_both
        self._limit = GameLimit(read=limit_nb_games_to_analyze or None, kept=max_games)
        self._workers, self._ray = workers or usable_cores(), ray
        self._unique = unique
        names: dict[str, Any] = {"split": dataset_type, "compression": compression}
        self._recipe = ConversionSettings(
            **names,
            filters=Filters(**filters),
            piece_letters=piece_letters,
            val_share=val_share,
            games_per_part=nb_games_per_file,
            clevel=clevel,
        )

    def convert_all_pgns_to_planes(self) -> int:
        """Convert every file and return the number of games kept."""
        return self.convert().games

    def convert_pgn_to_planes(self, pgn_name: str | None = None) -> int:
        """Convert one file, by default the first, and return the number of games kept."""
        return self._convert(self._named_source(pgn_name)).games

    def filter_pgn(self) -> Selection:
        """The first file's kept games as PGN, their number, and White's wins, Black's wins and draws per part."""
        return self._select(self._named_source(None)[0])

    def filter_all_pgns(self) -> tuple[list[Any], ...]:
        """The five results of `filter_pgn`, each as a list by file."""
        return tuple(map(list, zip(*map(self._select, find_sources(self._inputs)), strict=True)))

    def convert(self) -> ConversionReport:
        """Convert every file. What an earlier call finished is not done again."""
        return self._convert(find_sources(self._inputs))

    def _named_source(self, name: str | None) -> list[Source]:
        sources, name = find_sources(self._inputs), name or self._first_pgn
        named = [source for source in sources if name in (None, source.name, Path(source.name).name)]
        if not named:
            raise unknown_name("PGN file", str(name), [Path(source.name).name for source in sources])
        return named[:1]

    def _recipe_for(self, variant: str) -> ConversionSettings:
        rating = self._min_elo
        if isinstance(rating, Mapping):
            by_variant = {read_variant_tag(name).name: elo for name, elo in rating.items()}
            rating = by_variant.get(variant, by_variant.get("chess"))
            if rating is None:
                raise InputError(f"min_elo_both has no rating for {variant}, and none for 'Chess' to fall back on.")
        if not rating:
            return self._recipe
        filters = Filters(**{**self._recipe.filters.model_dump(), "min_elo": rating})
        return self._recipe.model_copy(update={"filters": filters})

    def _select(self, source: Source) -> Selection:
        given = Input(source, CHUNK_BYTES["games"])
        variant = self._variant or detect_variant([given])
        readings = (read_games_in(chunk, variant, self._recipe_for(variant)) for chunk in given)
        texts: list[io.StringIO] = []
        kept, results = np.zeros(0, bool), []
        seen = KeySet()
        for reading in readings:
            is_kept = reading.reasons == reasons.KEPT
            rows = np.arange(len(reading.games))
            if self._unique:
                is_new = ~seen.sift(game_keys(reading.games))
                is_kept[np.flatnonzero(is_kept)] = is_new
                rows = rows[is_new]
            kept = np.r_[kept, is_kept]
            read = games_within(kept, self._limit)
            games = reading.games.select(rows[: np.count_nonzero(kept[:read]) - len(texts)])
            texts += map(io.StringIO, game_texts(games))
            results += games.results.tolist()
            if read < len(kept):
                break
        size = self._recipe.games_per_part or len(results) or 1
        parts = [results[start : start + size] for start in range(0, len(results), size)]
        white, black, draws = ([part.count(result) for part in parts] for result in (1, -1, 0))
        return texts, len(texts), white, black, draws

    def _existing_manifest(self) -> Manifest | None:
        manifest = existing_manifest(self._folder)
        if manifest is None:
            return None
        layout = self._layout and find_layout(self._layout, manifest.variant).name
        for name, wanted in (("variant", self._variant), ("format", self._format), ("layout", layout)):
            if wanted and wanted != getattr(manifest, name):
                stored = getattr(manifest, name) or "none, since it stores games"
                raise InputError(f"{self._folder} has the {name} {stored}, not {wanted}. Choose another output folder.")
        return manifest

    def _new_manifest(self, format: Format, inputs: list[Input]) -> Manifest:
        zips = (path for split in SPLITS for path in self._folder.glob(f"{split}/*/*.zip") if path.is_file())
        if any(holds_planes(path) and source_of(path) is None for path in zips):
            raise InputError(f"{self._folder} holds a dataset of CrazyAra's, which cannot be added to.")
        variant = self._variant or detect_variant(inputs)
        if variant == XIANGQI and self._format not in (None, format := "planes"):
            raise InputError("Xiangqi is stored in the planes format.")
        layout = None if format == "games" else find_layout(self._layout or "crazyara", variant).name
        return Manifest(variant=variant, format=format, layout=layout)

    def _claim(self, writer: DatasetWriter) -> None:
        """Refuse now if a name that may be needed is taken."""
        manifest = writer.manifest
        homes = [f"{split}/{DENSE_FOLDER}" if manifest.dense_layout else split for split in self._recipe.splits]
        writer.claim_folders([*homes, PROBLEMS_FOLDER])
        if manifest.format == "rec":
            dataset = Dataset(self._folder) if (self._folder / MANIFEST).exists() else None
            for split in sorted({*self._recipe.splits, *(part.split for part in manifest.parts)}):
                claim_records(self._folder, split, dataset, find_layout(manifest.layout, manifest.variant))

    def _convert(self, sources: list[Source]) -> ConversionReport:
        with sole_writer(self._folder), open_cluster(self._ray, self._workers) as cluster:
            manifest = self._existing_manifest()
            format = manifest.format if manifest else self._format or ("planes" if self._layout else "games")
            if format == "games" and self._layout:
                raise InputError("The games format serves every layout: choose it when training, with --layout.")
            _compile_kernels(format)
            began = time.perf_counter()
            inputs = [Input(source, CHUNK_BYTES[format]) for source in sources]
            manifest = manifest or self._new_manifest(format, inputs)
            writer = DatasetWriter(self._folder, manifest)
            self._claim(writer)
            recipe = self._recipe_for(manifest.variant)
            conversion = Conversion(writer, recipe, self._limit, self._workers, cluster, self._unique)
            conversion.run(inputs)
            records = list(conversion.records.values())
            parts = [part for record in records for part in record.parts]
            bad_games = list(itertools.islice(writer.bad_games(records), _BAD_GAMES_SHOWN))
            warn_of_lookalikes(records, manifest.variant)
            # It is no failure if the dataset has every game already.
            if not parts and "duplicate" not in count_skipped(records):
                for key in conversion.records:
                    writer.reject(key)
                writer.finish()
                raise InputError(why_nothing(records, manifest.variant, bad_games))
            for key in conversion.records:
                writer.accept(key)
            overlap = None if conversion.new_games else stored_overlap(manifest)
            manifest.overlap = overlap or count_overlap(writer.index, manifest.parts)
            writer.finish()
            dataset = Dataset(self._folder)
            for split in SPLITS if manifest.format == "rec" else ():
                write_records(dataset, split, dataset.layout(), self._folder)
            warn_of_sources(records, writer, bad_games)
        warn_of_overlap(dataset, manifest.overlap)
        dataset.warn_if_half_converted()
        return ConversionReport(
            variant=manifest.variant,
            games=sum(part.games for part in parts),
            positions=sum(part.positions for part in parts),
            new_games=conversion.new_games,
            skipped=count_skipped(records),
            seconds=time.perf_counter() - began,
            duplicates=manifest.overlap.duplicates,
            leaked=sum(manifest.overlap.leaked.values()),
        )


def _compile_kernels(format: Format) -> None:
    """Convert a one-move game, so that compiling is over before the clock starts."""
    chunk = Chunk(b"1. e4 1-0", True)
    make_files(
        ChunkTask(
            "chess", find_layout(None, "chess").name if format == "planes" else None, ConversionSettings(), "", chunk
        ),
        GameLimit(),
    )
    count_overlap(KeyIndex(Path(), "chess"), [])
    comment_is_open(np.frombuffer(chunk.text, np.uint8), 0)
