"""Prints what pip must add to this environment, leaving in place what a Jetson's system has."""

from importlib import import_module
from importlib.metadata import requires


def system_version(module: str) -> list[int]:
    try:
        return [int(part) for part in import_module(module).__version__.split(".")[:2]]
    except ImportError:
        return []


for requirement in requires("barnsight") or []:
    name, _, least = requirement.partition(">=")
    # JetPack's OpenCV is no pip package, so pip would put its own in front of it.
    has_it = name.startswith("opencv") and system_version("cv2") >= [*map(int, least.split("."))]
    if "extra ==" not in requirement and not has_it:
        print(requirement)

# What was built for the system's NumPy 1, as TensorRT and OpenCV are, fails beside NumPy 2.
if system_version("numpy")[:1] == [1]:
    print("numpy<2")
