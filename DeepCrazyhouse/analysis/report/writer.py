"""Writing the report on a folder, which may hold a run or a dataset."""

from pathlib import Path
from typing import TypedDict

from crazyengine.errors import InputError
from DeepCrazyhouse.analysis.report.dataset_page import dataset_page
from DeepCrazyhouse.analysis.report.page import Page
from DeepCrazyhouse.analysis.report.run_page import run_page
from DeepCrazyhouse.analysis.runs import is_run, open_run
from DeepCrazyhouse.data.store.dataset import Dataset, NoDatasetError
from DeepCrazyhouse.ownership import OwnFiles


class ReportResult(TypedDict):
    file: str
    sections: list[str]


def _page_for(folder: Path, data: Path | None) -> Page:
    if is_run(folder):
        return run_page(open_run(folder), data)
    try:
        return dataset_page(Dataset(folder))
    except NoDatasetError:
        raise InputError(f"{folder} is neither a dataset nor a run.") from None


def write_report(folder: Path, output: Path | None, data: Path | None) -> ReportResult:
    """Write the report to `output`, or into the folder. A run's network is tried on `data` if that is given."""
    output = output or folder / "report.html"
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is an .html file, which {output} is not.")
    own_files = OwnFiles(output.parent, "report")
    own_files.claim([output])
    page = _page_for(folder, data)
    own_files.write(output, page.to_bytes())
    return ReportResult(file=str(output), sections=page.sections)
