"""Writes the demo clip: two composite faces that sway in front of a plain wall.

python training/sheep/make_demo_clip.py DATA
"""

import sys
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from barnsight.arrays import Array, Image, Points
from barnsight.cameras.clip_writer import ClipWriter
from barnsight.commands.demo import CLIP
from barnsight.settings.yaml_file import read_yaml
from barnsight_training.augment.composites import composite
from barnsight_training.recipe import Recipe

WIDTH, HEIGHT, FPS, SECONDS = 704, 400, 15, 6
PIXELS = 384


def cut_out(face: Image, points: Points) -> Array:
    """The face with an alpha channel that fades out around its head."""
    mask = np.zeros((PIXELS, PIXELS), np.uint8)
    cv2.fillConvexPoly(mask, cv2.convexHull(points.astype(np.int32)), 255)
    mask = cv2.dilate(mask, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (65, 65)))
    # Averaging dulls the picture, so give it back some edge.
    crisp = cv2.addWeighted(face, 1.9, cv2.GaussianBlur(face, (0, 0), 7), -0.9, 0)
    return np.dstack([crisp, cv2.GaussianBlur(mask, (0, 0), 13)])


def frame(faces: list[Array], phase: float) -> Image:
    image = np.linspace((92, 112, 122), (60, 88, 104), HEIGHT)[:, None].repeat(WIDTH, axis=1)
    for index, face in enumerate(faces):
        sway = np.sin(phase + 2 * index)
        matrix = cv2.getRotationMatrix2D((PIXELS / 2, PIXELS / 2), -12 * sway, 0.88 - 0.14 * index)
        place = (190 + 330 * index + 25 * sway, 205 + 18 * np.sin(2 * phase + index))
        matrix[:, 2] += np.subtract(place, PIXELS / 2)
        layer = cv2.warpAffine(face, matrix, (WIDTH, HEIGHT))
        image += layer[..., 3:] / 255 * (layer[..., :3] - image)
    return image.round().astype(np.uint8)


def main(data: Path) -> None:
    recipe = read_yaml(Path(__file__).with_name("benchmark.yaml"), Recipe)
    photos = recipe.training_photos(recipe.photos(data))
    faces = [cut_out(*composite(photos, yaw, PIXELS)) for yaw in (0, -22)]
    with closing(ClipWriter(CLIP, crf=24)) as writer:
        for index in range(FPS * SECONDS):
            writer.write(frame(faces, 2 * np.pi * index / (FPS * SECONDS)), index / FPS, 1 / FPS)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
