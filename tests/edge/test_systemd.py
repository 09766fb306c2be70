import subprocess
from pathlib import Path

from tests.support.commands import command
from tests.support.servers import program

UNIT = Path(__file__).parents[2] / "systemd/barnsight.service"


def test_systemd_accepts_the_unit_and_rates_it_well(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/opt/barnsight/bin/barnsight", *command("barnsight")))
    analyze = program("systemd-analyze")
    verified = subprocess.run(
        [analyze, "verify", "--recursive-errors=no", unit], capture_output=True
    )
    assert (verified.returncode, verified.stderr) == (0, b"")
    rated = subprocess.run(
        [analyze, "security", "--offline=true", "--threshold=25", unit], capture_output=True
    )
    assert rated.returncode == 0, rated.stdout
