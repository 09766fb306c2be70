"""Measures jitter on still faces, and false heads in sheepless clips, made from fold 0's photos.

python benchmarks/video.py DATA
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from barnsight import Analyzer
from barnsight.arrays import Image
from barnsight.bundle.landmarks import CORE
from barnsight.settings.yaml_file import read_yaml
from barnsight.vision.crops import Window
from barnsight_training.augment.transforms import noisy
from barnsight_training.labels.labelled import LabelledFace, Photo
from barnsight_training.recipe import Recipe

RECIPE = Path(__file__).parents[1] / "training/sheep/benchmark.yaml"
FPS, NOISE_LEVELS, FACE_PIXELS = 5, 4, 130

rng = np.random.default_rng(0)


def held_out_photos(data: Path, recipe: Path = RECIPE) -> list[Photo]:
    """Return fold 0, which the shipped bundle did not train on."""
    return [photo for photo in read_yaml(recipe, Recipe).photos(data) if photo.fold == 0]


def jitter(analyzer: Analyzer, photo: Photo, face: LabelledFace, smoothing: bool) -> float:
    """Return the points' mean distance from their mean, in face sizes, or NaN on a flicker."""
    window = Window.on_face(face.box, FACE_PIXELS, 320)
    still, truth = window.cut(photo.image), window.from_image(face.points[:CORE])
    follow, shapes = analyzer.follower(smoothing), []
    for index in range(4 * FPS):
        faces = follow(noisy(rng, still, NOISE_LEVELS), index / FPS)
        if not faces:
            return np.nan
        found = np.array([[point[:2] for point in f.landmarks.values()][:CORE] for f in faces])
        shapes.append(found[np.abs(found - truth).sum(axis=(1, 2)).argmin()])
    settled = np.array(shapes[FPS:])
    return np.linalg.norm(settled - settled.mean(axis=0), axis=-1).mean() / window.scale / face.size


def frames_with_a_head(analyzer: Analyzer, image: Image) -> list[bool]:
    """Tell which frames have a head, in two seconds of a swaying, noisy view."""
    follow, (height, width), seen = analyzer.follower(), image.shape[:2], []
    for index in range(2 * FPS):
        sway = cv2.getRotationMatrix2D((width / 3, height / 3), np.sin(index), 1 + index / 100)
        frame = noisy(rng, cv2.warpAffine(image, sway, (width, height)), NOISE_LEVELS)
        seen.append(bool(follow.heads(frame, index / FPS)))
    return seen


def main(data: Path) -> None:
    cv2.setNumThreads(1)
    analyzer = Analyzer()
    photos = held_out_photos(data)
    faces = [(photo, face) for photo in photos for face in photo.faces if not face.by_model][::3]
    for smoothing in (True, False):
        values = np.array([jitter(analyzer, *pair, smoothing) for pair in faces])
        print(
            f"Jitter with smoothing={smoothing}: mean {np.nanmean(values):.4f}, worst "
            f"{np.nanmax(values):.4f}; {np.isnan(values).sum()} of {len(values)} faces flickered"
        )
    seen = np.array([frames_with_a_head(analyzer, p.image) for p in photos if p.sheepless])
    print(f"Sheepless frames with a head: {seen.sum()} of {seen.size}, {seen.mean():.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
