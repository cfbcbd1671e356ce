"""The report on a dataset."""

import collections
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from matplotlib.figure import Figure

from DeepCrazyhouse.analysis.plots import new_figure
from DeepCrazyhouse.analysis.report.page import Page
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.pgn.reasons import EXPLANATIONS
from DeepCrazyhouse.data.pgn.tags import parse_tags
from DeepCrazyhouse.data.store.dataset import Dataset

_FACTS = ("variant", "format", "layout", "games", "positions", "evals", "bytes")
_SAMPLED_GAMES = 20_000
_SAMPLED_PARTS = 64
_PLAYERS_SHOWN = 10
_HISTOGRAM_BINS = 40
_SIDES = ("White", "Red", "Black")  # Red moves first in xiangqi.
_RATING = re.compile(r"[1-9][0-9]{1,3}")
_UNKNOWN_NAMES = ("", "?")


@dataclass
class _GameStatistics:
    ratings: list[int] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    games_by_player: collections.Counter[str] = field(default_factory=collections.Counter)

    def add(self, games: Games) -> None:
        self.lengths += games.lengths.tolist()
        for section in games.tag_sections():
            tags = parse_tags(section)
            for side in _SIDES:
                rating = _RATING.match(tags.get(f"{side}Elo", ""))
                if rating:
                    self.ratings.append(int(rating[0]))
                name = tags.get(side, "")
                if name not in _UNKNOWN_NAMES:
                    self.games_by_player[name] += 1


def _sample_games(dataset: Dataset) -> Iterator[Games]:
    """Yield all games of a small dataset, or a random sample from some parts of a large one."""
    rng = np.random.default_rng(0)
    parts = dataset.parts()
    chosen = [parts[i] for i in rng.permutation(len(parts))[:_SAMPLED_PARTS]]
    probability = _SAMPLED_GAMES / sum(part.games for part in chosen)
    for part in chosen:
        games = dataset.games(part, with_tags=True)
        is_sampled = rng.random(len(games)) < probability
        yield games.select(np.flatnonzero(is_sampled))


def _histograms(statistics: _GameStatistics, results: Mapping[str, int]) -> Figure:
    rating_title = "Ratings" if statistics.ratings else "Ratings: none known"
    figure, (rating_axes, length_axes, result_axes) = new_figure(rating_title, "Lengths", "Results")
    rating_axes.hist(statistics.ratings, _HISTOGRAM_BINS)
    rating_axes.set(ylabel="players", xlabel="Elo")
    longest = max(statistics.lengths, default=0)
    # With an even width, every bin holds as many lengths that end on a white move as on a black one.
    bin_width = 2 * (longest // (2 * _HISTOGRAM_BINS) + 1)
    length_axes.hist(statistics.lengths, range(0, longest + bin_width + 1, bin_width))
    length_axes.set(ylabel="games", xlabel="half-moves")
    result_axes.bar(list(results), list(results.values()))
    return figure


def _add_game_sections(page: Page, dataset: Dataset, results: Mapping[str, int]) -> None:
    statistics = _GameStatistics()
    for games in _sample_games(dataset):
        statistics.add(games)
    page.section("Ratings, lengths and results")
    page.plot(_histograms(statistics, results))
    page.note(f"Ratings, lengths and players are from {len(statistics.lengths):,} games; results are from all.")
    if statistics.games_by_player:
        page.section("Players")
        most_active = statistics.games_by_player.most_common(_PLAYERS_SHOWN)
        page.table({"name": name, "games": count} for name, count in most_active)


def _add_skipped_section(page: Page, skipped: Mapping[str, int]) -> None:
    page.section("Skipped games")
    reasons = collections.Counter(skipped).most_common()
    page.table({"reason": reason, "games": count, "meaning": EXPLANATIONS.get(reason)} for reason, count in reasons)
    if not reasons:
        page.note("None.")


def dataset_page(dataset: Dataset) -> Page:
    summary = dataset.describe()
    page = Page(f"Dataset {dataset.folder.absolute().name}")
    page.facts_from(summary, _FACTS)
    page.section("Splits")
    page.table({"split": split, **totals} for split, totals in summary["splits"].items())
    if dataset.positions_only:
        page.note("It holds only positions, so nothing is known of its games.")
        return page
    _add_game_sections(page, dataset, summary["results"])
    _add_skipped_section(page, summary["skipped"])
    page.section("Sources")
    page.table({**source, "filters": source["filters"] or None} for source in summary["sources"])
    return page
