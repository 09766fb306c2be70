"""The Python interface: images in, faces out."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from barnsight.backends.choice import BackendChoice, open_backend
from barnsight.bundle import Bundle
from barnsight.vision.arrays import Box, Image
from barnsight.vision.boxes import iou
from barnsight.vision.face import Face
from barnsight.vision.pipeline import Pipeline
from barnsight.vision.tracker import Tracker

_SEARCH_SECONDS = 0.3
_SAME_CROP_IOU = 0.85


@dataclass
class Follower:
    """Call it with one camera's frames in order, each with its time in seconds."""

    _pipeline: Pipeline
    _tracker: Tracker
    _inferred: frozenset[str]
    _known: Sequence[Box] = ()
    _searched: float = -np.inf
    _size: tuple[int, ...] = ()

    def __call__(self, image: Image, seconds: float) -> list[Face]:
        image = _bgr(image)
        if image.shape != self._size:
            self._size, self._known = image.shape, ()
            self._tracker.forget()
        # Known faces are followed from their last points. Newcomers can wait for a moment.
        search = not self._known or not 0 <= seconds - self._searched < _SEARCH_SECONDS
        if search:
            self._searched = seconds
        heads = self._pipeline(image, self._known, search)
        self._known = [self._held(head.box) for head in heads]
        tracked = self._tracker.update(heads, seconds)
        return [Face.of(head, self._inferred, track) for track, head in tracked]

    def _held(self, box: Box) -> Box:
        """A crop that chased every flicker of the points would make them flicker more."""
        return next((old for old in self._known if iou(old, box) > _SAME_CROP_IOU), box)


class Analyzer:
    """Finds sheep faces with the shipped bundle, or with the one in the folder `model`.

    `backend` is "auto", "tensorrt" or "cpu". TensorRT engines are cached under `state_dir`.
    """

    def __init__(
        self, model: Path | str | None = None, backend: str = "auto", state_dir: Path | None = None
    ) -> None:
        self.bundle = Bundle.open(model)
        self.model_id = self.bundle.manifest.id
        self.backend = open_backend(self.bundle, BackendChoice(backend), state_dir)
        nets, aligner = self.bundle.manifest.nets, self.bundle.aligner()
        aligner.partitions[0].warm_up()
        self.pipeline = Pipeline(
            detector=self.backend.nets["detector"],
            pose=self.backend.nets["pose"],
            align=aligner,
            min_proposal_score=nets["detector"].min_score,
            min_face_score=nets["pose"].min_score,
        )
        self._inferred = frozenset(self.bundle.manifest.inferred)
        self._track_numbers = itertools.count(1)

    def analyze(self, image: Image) -> list[Face]:
        """Every sheep face in a uint8 BGR or grey image, the surest first."""
        return [Face.of(head, self._inferred) for head in self.pipeline(_bgr(image))]

    def follower(self, smoothing: bool = True) -> Follower:
        """Like `analyze` for the frames of one camera or clip, whose faces get tracks."""
        return Follower(self.pipeline, Tracker(self._track_numbers, smoothing), self._inferred)


def _bgr(image: Image) -> Image:
    if not isinstance(image, np.ndarray):
        raise TypeError(f"Expected an image as a NumPy array, got {type(image).__name__}.")
    if image.ndim == 2:
        image = np.dstack([image] * 3)
    if image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
        raise ValueError(
            f"Expected a uint8 image of shape (height, width, 3), got {image.dtype} {image.shape}."
        )
    return np.ascontiguousarray(image)
