"""Which network plays: the model that the user has named, or else the bundled one for the variant."""

from pathlib import Path

from crazyengine.errors import InputError, WorkFailedError
from crazyengine.evaluation.loading import open_bundled, open_network
from crazyengine.interfaces import Evaluator
from crazyengine.model_paths import short_name
from crazyengine.player.options import ModelImporter
from crazyengine.player.styles import style_of_model
from crazyengine.rules.lookup import playable_variants
from crazyengine.rules.variants import covers, is_designed
from crazyengine.search.settings import settings_of_model


class CannotPlayError(InputError):
    """The engine lacks a model for the variant, or has refused its input. `summary` says why in one word."""

    def __init__(self, message: str, summary: str = "model-not-loaded") -> None:
        super().__init__(message)
        self.summary = summary


class Networks:
    def __init__(self, import_model: ModelImporter | None) -> None:
        self.model: Evaluator | None = None  # The one that the user has named, if it could be loaded.
        self._why_not_loaded = ""
        self._import_model = import_model

    def load(self, name: str, layout: str, threads: int, gpu: bool) -> None:
        """Load a model, or with an empty name choose the bundled ones. After an error nothing plays, so typos show."""
        self.model = None
        self._why_not_loaded = ""
        if not name:
            return
        try:
            self.use(self._read(Path(name).expanduser(), layout, threads, gpu))
        except Exception as error:  # Whatever the cause, no other network may play in its place.
            self._why_not_loaded = f"The model is not loaded: {error}"
            raise CannotPlayError(self._why_not_loaded) from error

    def use(self, model: Evaluator) -> None:
        # These raise for xiangqi, and for damaged metadata.
        playable_variants(model.layout.variant)
        settings_of_model(model)
        style_of_model(model)
        self.model = model

    def for_variant(self, variant: str) -> Evaluator:
        if self._why_not_loaded:
            raise CannotPlayError(self._why_not_loaded)
        if self.model is None:
            if is_designed(variant):
                message = f"No network for {short_name(variant)} is bundled. Make one with `deepcrazyhouse learn`."
                raise CannotPlayError(message, summary=f"no-model-for-{short_name(variant)}")
            return open_bundled(variant)
        if not covers(self.model.layout.variant, variant):
            message = f"The model plays {self.model.layout.variant}, but UCI_Variant is {variant}."
            raise CannotPlayError(message, summary=f"model-does-not-play-{short_name(variant)}")
        return self.model

    def _read(self, path: Path, layout: str, threads: int, gpu: bool) -> Evaluator:
        try:
            return open_network(path, threads, gpu)
        except WorkFailedError:
            raise
        except InputError:
            # The file may be another tool's model.
            if not self._import_model:
                raise
            return open_network(self._import_model(path, layout or None), threads, gpu)
