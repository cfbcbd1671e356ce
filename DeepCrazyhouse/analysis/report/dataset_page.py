"""The report on a dataset."""

import collections
import re
from collections.abc import Iterator

import numpy as np

from DeepCrazyhouse.analysis.plots import new_figure
from DeepCrazyhouse.analysis.report.page import Page
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.pgn.reasons import EXPLANATIONS
from DeepCrazyhouse.data.pgn.tags import parse_tags
from DeepCrazyhouse.data.store.dataset import Dataset

_GAMES, _PARTS, _PLAYERS = 20_000, 64, 10


def _some_games(dataset: Dataset) -> Iterator[Games]:
    """All, or each with the same chance from some of the parts."""
    rng, parts = np.random.default_rng(0), dataset.parts()
    chosen = [parts[i] for i in rng.permutation(len(parts))[:_PARTS]]
    share = _GAMES / sum(part.games for part in chosen)
    for games in (dataset.games(part, with_tags=True) for part in chosen):
        yield games.select(np.flatnonzero(rng.random(len(games)) < share))


def _games_sections(page: Page, dataset: Dataset, results: dict[str, int]) -> None:
    ratings, lengths, players = list[int](), list[int](), collections.Counter[str]()
    for games in _some_games(dataset):
        lengths += games.lengths.tolist()
        for tags in map(parse_tags, games.tag_sections()):
            sides = [side for side in ("White", "Red", "Black") if side in tags or f"{side}Elo" in tags]
            ratings += [
                int(found[0]) for side in sides if (found := re.match(r"[1-9][0-9]{1,3}", tags.get(f"{side}Elo", "")))
            ]
            players.update(name for side in sides if (name := tags.get(side, "?")) not in ("", "?"))
    page.section("Ratings, lengths and results")
    figure, (by_rating, by_length, by_result) = new_figure(
        "Ratings" if ratings else "Ratings: none known", "Lengths", "Results"
    )
    by_rating.hist(ratings, 40)
    by_rating.set(ylabel="players", xlabel="Elo")
    by_length.hist(
        lengths, range(0, max(lengths, default=0) + (width := max(lengths, default=0) // 80 * 2 + 2) + 1, width)
    )
    by_length.set(ylabel="games", xlabel="half-moves")
    by_result.bar(list(results), list(results.values()))
    page.plot(figure)
    page.note(f"Ratings, lengths and players are from {len(lengths):,} games; results are from all.")
    if players:
        page.section("Players")
        page.table({"name": name, "games": count} for name, count in players.most_common(_PLAYERS))


def data_page(dataset: Dataset) -> Page:
    page, facts = Page(f"Dataset {dataset.folder.absolute().name}"), dataset.describe()
    page.facts({key: facts[key] for key in ("variant", "format", "layout", "games", "positions", "evals", "bytes")})
    page.section("Splits")
    page.table({"split": split, **totals} for split, totals in facts["splits"].items())
    if dataset.positions_only:
        page.note("It holds only positions, so nothing is known of its games.")
        return page
    _games_sections(page, dataset, facts["results"])
    page.section("Skipped games")
    skipped = sorted(facts["skipped"].items(), key=lambda item: -item[1])
    page.table({"reason": reason, "games": count, "meaning": EXPLANATIONS.get(reason)} for reason, count in skipped)
    if not skipped:
        page.note("None.")
    page.section("Sources")
    page.table({**source, "filters": source["filters"] or None} for source in facts["sources"])
    return page
