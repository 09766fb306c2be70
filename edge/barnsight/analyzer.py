"""The Python interface: images in, heads and faces out."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from barnsight.arrays import Image
from barnsight.backends.choice import open_backend
from barnsight.bundle.bundle import Bundle
from barnsight.bundle.nets import SPECIES_NET
from barnsight.settings.choices import BackendChoice, PrecisionChoice
from barnsight.vision.angles import Pose
from barnsight.vision.ears import Ear
from barnsight.vision.ert.loading import load_aligner
from barnsight.vision.face import Face, Landmark
from barnsight.vision.head import Head, faces_of
from barnsight.vision.nets.species import SpeciesCheck
from barnsight.vision.picture import Picture, PlainPicture
from barnsight.vision.pipeline import Pipeline
from barnsight.vision.tracking.incremental import IncrementalDetector
from barnsight.vision.tracking.species_filter import SpeciesFilter
from barnsight.vision.tracking.tracker import Tracker

__all__ = ["Analyzer", "Ear", "Face", "Follower", "Head", "Landmark", "Pose"]

IsMasked = Callable[[Sequence[float], tuple[int, ...]], bool]


class Follower:
    """Finds and tracks the heads of one camera or clip. Give it the frames in order."""

    def __init__(
        self, pipeline: Pipeline, inferred: frozenset[str], numbers: Iterator[int], smoothing: bool
    ) -> None:
        self._pipeline, self._inferred = pipeline, inferred
        self._species = pipeline.species and SpeciesFilter(pipeline.species, numbers)
        self._tracker = Tracker(itertools.count(1) if self._species else numbers, smoothing)
        self._shape: tuple[int, ...] = ()
        self._seconds = -math.inf
        self._detector: IncrementalDetector

    def __call__(self, image: Image, seconds: float) -> list[Face]:
        """Return the tracked faces in a uint8 BGR or grey image, which was taken at that time."""
        return faces_of(self.heads(image, seconds))

    def heads(self, image: Image, seconds: float) -> list[Head]:
        """Take a frame in the same way, and return every head, with or without a face."""
        return self.update(PlainPicture(_bgr(image)), seconds)

    def update(
        self, picture: Picture, seconds: float, is_masked: IsMasked | None = None
    ) -> list[Head]:
        """Do the same for a decoded frame, of which only the parts needed are converted to BGR.

        A head whose place `is_masked` counts as out of view, so its track ends with its visit.
        """
        if picture.shape != self._shape or seconds < self._seconds:
            self._shape = picture.shape
            self._detector = IncrementalDetector(self._pipeline, picture.shape)
            self._tracker.forget()
        self._seconds = seconds
        heads = self._detector.heads(picture, seconds)
        if is_masked:
            heads = {key: h for key, h in heads.items() if not is_masked(h.place, picture.shape)}
        tracked = self._tracker.update(heads, seconds)
        sheep = self._species.update(picture, tracked, seconds) if self._species else tracked
        return [
            Head.of(head, self._inferred, track, frame_shape=picture.shape) for track, head in sheep
        ]

    def end_tracks(self) -> None:
        """Give every head a new track from the next frame on."""
        self._tracker.forget()


class Analyzer:
    """Finds sheep faces with the shipped bundle, or with the one in the folder `model`.

    `backend` is "auto", "tensorrt" or "cpu". TensorRT engines are cached under `state_dir`.
    `precision` is "auto", or the lowest to use of "int8", "fp16" and "fp32".
    `threads` share each call of a net on the CPU; at most four, and half the cores unless more
    are asked for a large bundle.
    `min_score` is what a head and its face must each score, in place of the bundle's thresholds.
    Images are BGR, as OpenCV reads them.
    """

    def __init__(
        self,
        model: Path | str | None = None,
        backend: str = "auto",
        state_dir: Path | None = None,
        precision: str = "auto",
        threads: int | None = None,
        min_score: float | None = None,
    ) -> None:
        if min_score is not None and not 0 < min_score < 1:
            raise ValueError(f"Expected min_score to be between 0 and 1, got {min_score}.")
        self.bundle = Bundle.open(model)
        self.model_id = self.bundle.manifest.id
        self.backend = open_backend(
            self.bundle, BackendChoice(backend), state_dir, PrecisionChoice(precision), threads
        )
        manifest, species = self.bundle.manifest, self.backend.nets.get(SPECIES_NET)
        self.pipeline = Pipeline(
            detector=self.backend.nets["detector"],
            pose=self.backend.nets["pose"],
            align=load_aligner(self.bundle, self.backend.nets),
            min_proposal_score=manifest.nets["detector"].min_score,
            min_head_score=min_score or manifest.nets["pose"].min_score,
            species=SpeciesCheck(species, manifest.nets[SPECIES_NET].min_score)
            if species
            else None,
            min_face_score=min_score or manifest.nets["pose"].min_face_score or 0.0,
        )
        self._inferred = frozenset(manifest.inferred)
        self._track_numbers = itertools.count(1)

    def analyze(self, image: Image) -> list[Face]:
        """Return every sheep face in a uint8 BGR or grey image, the surest first."""
        return [
            Face.of(head, self._inferred, frame_shape=image.shape)
            for head in self.pipeline(_bgr(image))
        ]

    def heads(self, image: Image) -> list[Head]:
        """Return every sheep's head in such an image, with or without a face, the surest first."""
        return [
            Head.of(head, self._inferred, frame_shape=image.shape)
            for head in self.pipeline.heads(_bgr(image))
        ]

    def follower(self, smoothing: bool = True, numbers: Iterator[int] | None = None) -> Follower:
        """Return a follower for one camera or clip. With `smoothing`, it steadies the faces.

        Its tracks take their `numbers` from there, or else from a count that all followers share.
        """
        return Follower(self.pipeline, self._inferred, numbers or self._track_numbers, smoothing)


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
