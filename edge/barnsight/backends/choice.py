"""Picks the back end and its precision, and says which."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from barnsight.backends.backend import Backend, BackendError
from barnsight.backends.cpu import Cpu
from barnsight.backends.cuda import DriverNotReady, PycudaMissing
from barnsight.backends.gpu import TensorRt
from barnsight.backends.int8_choice import Int8Choice
from barnsight.bundle.bundle import Bundle, damaged
from barnsight.bundle.nets import Precision
from barnsight.errors import SettingsError
from barnsight.settings.choices import BackendChoice, PrecisionChoice
from barnsight.system import host

log = logging.getLogger(__name__)


class TensorRtUnusable(BackendError):
    """The tensorrt back end was asked for by name, and cannot run."""

    def __init__(self, cause: BackendError) -> None:
        super().__init__(
            f"The tensorrt back end cannot run: {cause}. {_fix_for(cause)} "
            "Or choose the CPU, with `backend: cpu` or --backend cpu."
        )


def open_backend(
    bundle: Bundle, choice: BackendChoice, state_dir: Path | None = None,
    precision: PrecisionChoice = PrecisionChoice.AUTO, threads: int | None = None,
    retry_failures: bool = False,
) -> Backend:  # fmt: skip
    """Open the bundle's nets on the GPU, or on the CPU if `choice` allows that and no GPU works.

    With `retry_failures`, engines that failed at an earlier start are built again.
    """
    if precision == PrecisionChoice.INT8 and "int8" not in bundle.manifest.cpu_precisions:
        raise SettingsError(
            f"The bundle at {bundle.folder} has no INT8 nets. "
            "Make them with `edge-export calibrate`, or leave the precision at auto."
        )
    state_dir = state_dir or host.default_state_dir()
    if host.belongs_to_another(state_dir):  # as when root runs a command on the service's settings
        state_dir = host.personal_state_dir()
    on_cpu = partial(_on_cpu, bundle, precision, state_dir, threads)
    if choice == BackendChoice.CPU:
        backend = on_cpu()
    else:
        try:
            backend = _on_gpu(bundle, precision, state_dir, retry_failures)
        except BackendError as error:
            if choice == BackendChoice.TENSORRT:
                raise TensorRtUnusable(error) from None
            backend = _fall_back(on_cpu, error)
    log.info("Back end: %s (%s, %s).", backend.name, backend.hardware, backend.precision)
    return backend


def _on_gpu(
    bundle: Bundle, precision: PrecisionChoice, state_dir: Path, retry_failures: bool
) -> Backend:
    tensorrt = TensorRt(bundle, state_dir / "engines")
    if retry_failures:
        tensorrt.forget_failures()
    if precision == PrecisionChoice.INT8 and "int8" not in tensorrt.precisions:
        log.warning("This bundle's INT8 is for CPUs. `edge-export calibrate` adds it for GPUs.")
    choice = Int8Choice(state_dir, f"{bundle.manifest.id} {tensorrt.hardware}")
    return _open_best(tensorrt, precision, choice)


def _on_cpu(
    bundle: Bundle, precision: PrecisionChoice, state_dir: Path, threads: int | None
) -> Backend:
    cpu = Cpu(bundle, threads)
    choice = Int8Choice(state_dir, f"{bundle.manifest.id} {cpu.hardware} {host.cpu_features()}")
    try:
        return _open_best(cpu, precision, choice)
    except BackendError as error:
        raise damaged(bundle.folder, str(error)) from None


def _fall_back(on_cpu: Callable[[], Backend], cause: BackendError) -> Backend:
    """Fall back to the CPU, which is a problem unless there never was a GPU to use."""
    if isinstance(cause, PycudaMissing) and not host.has_gpu():
        return on_cpu()
    problem = f"The GPU is not used, because {cause}. {_fix_for(cause)} Or set `backend: cpu`."
    log.warning("%s", problem)
    return replace(on_cpu(), problem=problem, awaits_driver=isinstance(cause, DriverNotReady))


def _fix_for(cause: BackendError) -> str:
    if isinstance(cause, DriverNotReady):
        return "Check NVIDIA's driver, and reboot."
    return "Check NVIDIA's driver and toolkit, and run the installer again without --cpu."


def _open_best(hardware: Cpu | TensorRt, wanted: PrecisionChoice, choice: Int8Choice) -> Backend:
    """Step up from INT8 through FP16 to FP32, until one passes its self-check."""

    def attempt(precision: Precision) -> Backend | None:
        try:
            return hardware.open(precision) if precision in hardware.precisions else None
        except BackendError as error:
            name = precision.upper()
            log.warning("%s does not work here, so a finer precision is tried: %s.", name, error)
            return None

    auto = wanted == PrecisionChoice.AUTO
    use_int8 = choice.remembered() if auto else wanted == PrecisionChoice.INT8
    int8 = None if use_int8 is False else attempt("int8")
    if int8 and use_int8:
        return int8
    floats = (wanted != PrecisionChoice.FP32 and attempt("fp16")) or hardware.open("fp32")
    return int8 if int8 and choice.measure(int8, floats) else floats
