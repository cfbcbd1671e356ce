"""Writing the report on a folder, which may hold a run or a dataset."""

from pathlib import Path
from typing import TypedDict

from crazyengine.errors import InputError
from crazyengine.model_paths import INT8_FILE
from crazyengine.rules.lookup import playable_variants
from DeepCrazyhouse.analysis.report.dataset_page import dataset_page
from DeepCrazyhouse.analysis.report.network_sections import stored_int8_version
from DeepCrazyhouse.analysis.report.page import Page
from DeepCrazyhouse.analysis.report.run_page import run_page
from DeepCrazyhouse.analysis.runs import RecordedRun, is_run, open_run
from DeepCrazyhouse.arena.strength import Challenger, Strength
from DeepCrazyhouse.data.store.dataset import Dataset, NoDatasetError
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.ownership import OwnFiles, is_record
from DeepCrazyhouse.recipes.learn.record import LEARN_FILE, LearnRecord, begun_runs
from DeepCrazyhouse.storage import read_record

_MATCH_GAMES = 60


class ReportResult(TypedDict):
    file: str
    sections: list[str]
    strength: Strength | None  # None for a dataset, and for a run without a network that can play.


def _measure_strength(run: RecordedRun) -> Strength | None:
    try:
        model = run.best_model()
        playable_variants(models.layout_of(model).variant)
    except InputError:
        return None
    challenger = Challenger(stored_int8_version(model, run.folder / INT8_FILE) or model)
    return challenger.strength(challenger.even_level(), _MATCH_GAMES)


def _page_for(folder: Path, data: Path | None) -> tuple[Page, Strength | None]:
    """Return the page and its verdict. The folder of `learn` stands for its latest run, and may know its strength."""
    run_folder = folder
    strength = None
    if is_record(folder / LEARN_FILE, LearnRecord) and (runs := begun_runs(folder)):
        run_folder = runs[-1]
        strength = read_record(folder / LEARN_FILE, LearnRecord).current_strength(folder)
    if is_run(run_folder):
        run = open_run(run_folder)
        strength = strength or _measure_strength(run)
        return run_page(run, f"Run {folder.absolute().name}", strength, data), strength
    try:
        return dataset_page(Dataset(folder)), None
    except NoDatasetError:
        raise InputError(f"{folder} is neither a dataset nor a run.") from None


def write_report(folder: Path, output: Path | None, data: Path | None) -> ReportResult:
    """Write the report to `output`, or into the folder. A run's network is tried on `data` if that is given."""
    output = output or folder / "report.html"
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is an .html file, which {output} is not.")
    own_files = OwnFiles(output.parent, "report")
    own_files.claim([output])
    page, strength = _page_for(folder, data)
    own_files.write(output, page.to_bytes())
    return ReportResult(file=str(output), sections=page.sections, strength=strength)
