"""Picks the back end, and says which."""

import logging
from enum import Enum
from pathlib import Path

from barnsight.backends.backend import Backend, BackendError
from barnsight.backends.cpu import open_cpu
from barnsight.backends.gpu import open_tensorrt
from barnsight.bundle import Bundle
from barnsight.host import default_state_dir

log = logging.getLogger(__name__)


class BackendChoice(str, Enum):
    AUTO = "auto"
    TENSORRT = "tensorrt"
    CPU = "cpu"


def open_backend(bundle: Bundle, choice: BackendChoice, state_dir: Path | None = None) -> Backend:
    backend, why_not_gpu = None, ""
    if choice != BackendChoice.CPU:
        try:
            backend = open_tensorrt(bundle, (state_dir or default_state_dir()) / "engines")
        except BackendError as error:
            if choice == BackendChoice.TENSORRT:
                raise BackendError(
                    f"The tensorrt back end cannot run: {error}. Install NVIDIA's driver, "
                    "TensorRT 10.3 or later and pycuda, or choose the cpu back end."
                ) from None
            why_not_gpu = f" No GPU is used, because {error}."
    backend = backend or open_cpu(bundle)
    log.info(
        "Back end: %s (%s, %s).%s", backend.name, backend.hardware, backend.precision, why_not_gpu
    )
    return backend
