"""What a conversion is asked to do, in this project's terms rather than CrazyAra's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from crazyengine.errors import InputError
from crazyengine.rules.variants import VARIANTS
from DeepCrazyhouse.data.pgn.filters import Filters
from DeepCrazyhouse.data.pgn.variant_tags import read_variant_tag
from DeepCrazyhouse.data.store.manifest import ConversionSettings, Format, GameLimit, SourceRecord


@dataclass(frozen=True)
class ConversionRequest:
    """The options of one conversion, without its inputs."""

    folder: Path
    # If one of these three is None, an existing dataset keeps its own. A new one detects it or takes the default.
    variant: str | None
    format: Format | None
    layout: str | None
    settings: ConversionSettings
    min_elo: int | Mapping[str, int] | None  # one rating, or a rating for each variant
    limit: GameLimit
    unique: bool  # whether the same moves alone make a game a duplicate
    workers: int
    ray_address: str | None

    def settings_for(self, variant: str, earlier_sources: Sequence[SourceRecord] = ()) -> ConversionSettings:
        """Return the settings for a dataset of this variant, with the variant's minimum rating among their filters."""
        # Only a variant that a user has named, now or for the dataset's earlier sources, applies to untagged games.
        is_named = self.variant is not None or not all(source.recipe.untagged_is_chess for source in earlier_sources)
        choice_matters = variant in VARIANTS and variant not in ("chess", "crazyhouse")
        filter_values = self.settings.filters.model_dump()
        filter_values["min_elo"] = self._min_elo_for(variant) or filter_values["min_elo"]
        return self.settings.model_copy(
            update={"filters": Filters(**filter_values), "untagged_is_chess": choice_matters and not is_named}
        )

    def _min_elo_for(self, variant: str) -> int | None:
        if not isinstance(self.min_elo, Mapping):
            return self.min_elo
        by_variant = {read_variant_tag(name).name: rating for name, rating in self.min_elo.items()}
        rating = by_variant.get(variant, by_variant.get("chess"))
        if rating is None:
            raise InputError(f"min_elo_both has no rating for {variant}, and none for 'Chess' to fall back on.")
        return rating
