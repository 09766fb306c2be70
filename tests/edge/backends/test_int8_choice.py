import pytest

from barnsight import Analyzer
from barnsight.backends import int8_choice


@pytest.fixture
def start(monkeypatch):
    def start(speedup, **options):
        """Return the precision of a start at which INT8 would measure that many times faster."""
        monkeypatch.setattr(int8_choice, "speedup", lambda *_: speedup)
        return Analyzer(backend="cpu", **options).backend.precision

    return start


@pytest.mark.parametrize(("first", "later", "chosen"), [(1.3, 0.5, "int8"), (1.1, 2, "fp32")])
def test_the_faster_precision_is_taken_and_remembered(start, first, later, chosen):
    assert (start(first), start(later)) == (chosen, chosen)


def test_another_cpu_is_timed_anew(start, monkeypatch):
    assert start(1) == "fp32"
    monkeypatch.setattr("barnsight.system.host.cpu_features", lambda: "avx512_vnni")
    assert start(2) == "int8"


def test_a_state_folder_that_cannot_be_written_only_forgets(start, tmp_path):
    (tmp_path / "file").touch()
    assert [start(x, state_dir=tmp_path / "file") for x in (2, 1)] == ["int8", "fp32"]


def test_the_shipped_int8_finds_the_same_faces(two_sheep):
    int8, floats = (Analyzer(backend="cpu", precision=name) for name in ("int8", "fp32"))
    assert (int8.backend.precision, floats.backend.precision) == ("int8", "fp32")
    found, wanted = (sorted(face.box for face in a.analyze(two_sheep)) for a in (int8, floats))
    assert len(found) == 2 and found == [pytest.approx(box, abs=1.5) for box in wanted]
