"""Sheep head pose and facial landmarks, from images or from barn cameras over MQTT."""

from importlib.metadata import version

from barnsight.analyzer import Analyzer
from barnsight.errors import BarnsightError
from barnsight.vision.angles import Pose
from barnsight.vision.ears import Ear
from barnsight.vision.face import Face, Landmark

__version__ = version("barnsight")
__all__ = ["Analyzer", "BarnsightError", "Ear", "Face", "Landmark", "Pose", "__version__"]
