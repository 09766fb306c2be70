"""Counts the photos of other animals in which a sheep is reported, for each species.

python -m benchmarks.lookalikes FOLDER_WITH_A_FOLDER_FOR_EACH_SPECIES [BUNDLE]
"""

import sys
from pathlib import Path

from barnsight import Analyzer
from barnsight.cameras.photos import PHOTO_SUFFIXES, files_in, read_photo
from barnsight.system.progress import counted


def false_reports(analyzer: Analyzer, folder: Path) -> dict[str, list[bool]]:
    """Return for each species which of its photos have any report."""
    reported: dict[str, list[bool]] = {}
    for path in counted(list(files_in(folder, PHOTO_SUFFIXES)), "Photos"):
        reported.setdefault(path.parent.name, []).append(bool(analyzer.heads(read_photo(path))))
    return reported


def main(folder: Path, bundle: str | None = None) -> None:
    reported = false_reports(Analyzer(bundle), folder)
    every = [hit for hits in reported.values() for hit in hits]
    for species, hits in (reported | {"all": every}).items():
        print(f"{species}: {sum(hits)} of {len(hits)}, {sum(hits) / len(hits):.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
