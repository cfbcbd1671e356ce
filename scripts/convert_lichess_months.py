"""Make one dataset of Lichess's monthly dumps, split by month, so that a network is tested on later games.

    python scripts/convert_lichess_months.py dumps/ -o data --min-elo 2000

The newest month is the test split, the one before it validation, and the others are for training.
Options that are not listed here go to `deepcrazyhouse convert`. Running it again does only what is left to do,
and after a new month was added it moves the splits along.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

MONTH = re.compile(r"\d{4}-\d\d(?=.*\.pgn(\.(zst|bz2|gz|xz))?$)")


def files_by_month(dumps: list[Path], parser: argparse.ArgumentParser) -> dict[str, list[Path]]:
    """Other files in a folder are passed over, but a file that the user named must be a monthly dump."""
    months: dict[str, list[Path]] = {}
    for dump in dumps:
        files = sorted(dump.iterdir()) if dump.is_dir() else [dump]
        for file in files:
            month = MONTH.search(file.name)
            if month:
                months.setdefault(month[0], []).append(file.absolute())
            elif file in dumps:
                parser.error(f"{file} is not named like a monthly dump, with YYYY-MM before .pgn")
    return months


def take_newest(months: list[str]) -> str:
    """Remove the last month from a sorted list and return it. The result is empty if no month is left."""
    return months.pop() if months else ""


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("dumps", type=Path, nargs="+", help="files with YYYY-MM in their names, or folders of them")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--val", metavar="YYYY-MM", help="another month for validation")
    parser.add_argument("--test", metavar="YYYY-MM", help="another month for testing")
    parser.add_argument("--held-out-games", type=int, default=20_000, help="the most in each of those (%(default)s)")
    args, passed_on = parser.parse_known_args()
    months = files_by_month(args.dumps, parser)
    train_months = sorted(set(months) - {args.val, args.test})
    test = args.test or take_newest(train_months)
    val = args.val or take_newest(train_months)
    if not train_months or val == test or not {val, test} <= set(months):
        parser.error(f"the three splits need different months, and there are: {', '.join(sorted(months)) or 'none'}")
    for split, chosen in (("train", train_months), ("val", [val]), ("test", [test])):
        print(f"{split}: {', '.join(chosen)}", file=sys.stderr)
        files = [path for month in chosen for path in months[month]]
        limit = [] if split == "train" else ["--max-games", args.held_out_games]
        command = ["convert", *files, "-o", args.output, *passed_on, "--split", split, *limit]
        status = subprocess.call([sys.executable, "-m", "DeepCrazyhouse", *map(str, command)])
        if status:
            sys.exit(status)


if __name__ == "__main__":
    main()
