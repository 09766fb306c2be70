import sys

import pytest

from tests.support.fake_gpu import FakeGpu


@pytest.fixture
def gpu(monkeypatch):
    gpu = FakeGpu(pytest.importorskip("tensorrt_rtx", reason="needs the tensorrt-test extra"))
    for name, module in gpu.modules.items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setattr("barnsight.backends.cuda.driver_library", lambda: gpu.library)
    yield gpu
    assert gpu.depth == 0
