"""Fails unless the Barnsight in this environment can use those settings and their bundle."""

import sys
from pathlib import Path

from barnsight import Analyzer, BarnsightError
from barnsight.config import Settings
from barnsight.yaml_file import read_yaml

try:
    Analyzer(read_yaml(Path(sys.argv[1]), Settings).model, "cpu")
except BarnsightError as error:
    sys.exit(str(error))
