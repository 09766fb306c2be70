"""Picks the back end and its precision, and says which."""

import logging
from collections.abc import Callable
from enum import Enum
from functools import partial
from pathlib import Path

from barnsight.backends.backend import Backend, BackendError
from barnsight.backends.cpu import open_cpu
from barnsight.backends.gpu import TensorRt
from barnsight.bundle import Bundle, Precision, damaged
from barnsight.errors import SettingsError
from barnsight.host import default_state_dir

log = logging.getLogger(__name__)

# Any less, and timing noise would change the results from one start to the next.
_WORTHWHILE_GAIN = 1.15


class BackendChoice(str, Enum):
    AUTO = "auto"
    TENSORRT = "tensorrt"
    CPU = "cpu"


class PrecisionChoice(str, Enum):
    AUTO = "auto"
    INT8 = "int8"
    FP16 = "fp16"
    FP32 = "fp32"


def open_backend(
    bundle: Bundle, choice: BackendChoice, state_dir: Path | None = None,
    precision: PrecisionChoice = PrecisionChoice.AUTO, threads: int | None = None,
) -> Backend:  # fmt: skip
    if precision == PrecisionChoice.INT8 and "int8" not in bundle.manifest.precisions:
        raise SettingsError(
            f"The bundle at {bundle.folder} has no INT8 nets. "
            "Make them with `edge-export calibrate`, or leave the precision at auto."
        )
    backend, why_not_gpu = None, ""
    if choice != BackendChoice.CPU:
        try:
            backend = on_gpu(bundle, (state_dir or default_state_dir()) / "engines", precision)
        except BackendError as error:
            if choice == BackendChoice.TENSORRT:
                raise BackendError(
                    f"The tensorrt back end cannot run: {error}. Install NVIDIA's driver, "
                    "TensorRT 10.3 or later and pycuda, or choose the cpu back end."
                ) from None
            why_not_gpu = f" No GPU is used, because {error}."
    try:
        backend = backend or _best(
            partial(open_cpu, bundle, threads=threads), bundle, precision, halves=False
        )
    except BackendError as error:
        raise damaged(bundle.folder, str(error)) from None
    log.info(
        "Back end: %s (%s, %s).%s", backend.name, backend.hardware, backend.precision, why_not_gpu
    )
    return backend


def on_gpu(bundle: Bundle, engine_folder: Path, precision: PrecisionChoice) -> Backend:
    return _best(partial(TensorRt(engine_folder).open, bundle), bundle, precision, halves=True)


def _best(
    open_at: Callable[[Precision], Backend], bundle: Bundle, wanted: PrecisionChoice, halves: bool
) -> Backend:
    """Steps up from INT8 through FP16 to FP32, until one passes its self-check."""

    def attempt(precision: Precision) -> Backend | None:
        try:
            return open_at(precision) if precision in bundle.manifest.precisions else None
        except BackendError as error:
            log.warning(
                "%s does not work here, so a finer precision is tried: %s.",
                precision.upper(),
                error,
            )
            return None

    int8 = attempt("int8") if wanted in (PrecisionChoice.AUTO, PrecisionChoice.INT8) else None
    if int8 and wanted == PrecisionChoice.INT8:
        return int8
    half = attempt("fp16") if halves and wanted != PrecisionChoice.FP32 else None
    floats = half or open_at("fp32")
    return int8 if int8 and floats.seconds() > _WORTHWHILE_GAIN * int8.seconds() else floats
