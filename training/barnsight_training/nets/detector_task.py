"""Makes the detector's training batches, crowded scenes pieced from photos, and its loss."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from barnsight.arrays import Array, Box, Image
from barnsight.bundle.landmarks import CORE
from barnsight.vision.boxes import box_around, box_at, centre, extent, long_edge
from barnsight.vision.crops import Window
from barnsight.vision.nets.detector import CELL_PIXELS, FACE_PIXELS
from barnsight_training.augment import flock, transforms
from barnsight_training.augment.sampling import Sampler, jittered_window
from barnsight_training.labels.labelled import Photo
from barnsight_training.nets.architectures import DetectorNet

TILE_PIXELS = 160
_BOXED_HEAD_SHARE = 0.5
_CELLS = TILE_PIXELS // CELL_PIXELS
_CELL_MIDDLES = (np.mgrid[:_CELLS, :_CELLS][::-1].transpose(1, 2, 0) + 0.5) * CELL_PIXELS - 0.5


@dataclass
class Tile:
    image: Image
    known: Array
    """The cells that are certainly background, unless a head in `boxes` claims them."""
    boxes: list[Box] = field(default_factory=list)

    def ignore(self, box: Box) -> None:
        """Leave the box's cells out of the loss."""
        inside = np.abs(_CELL_MIDDLES - centre(box)) <= (extent(box) + CELL_PIXELS) / 2
        self.known &= ~inside.all(axis=-1)


def _tile(photo: Photo, window: Window) -> Tile:
    tile = Tile(window.cut(photo.image), np.full((_CELLS, _CELLS), photo.complete))
    for unclear in photo.unclear:
        tile.ignore(box_around(window.from_image(unclear[[[0, 1], [2, 1], [2, 3], [0, 3]]])))
    outlines = [face.points[:CORE] for face in photo.faces]
    outlines += [flock.outline_in(head.box) for head in photo.heads_without_points]
    for outline in outlines:
        box = box_around(window.from_image(outline))
        in_view = (np.abs(centre(box) - TILE_PIXELS / 2) < TILE_PIXELS / 2 - 2).all()
        if in_view and 0.85 * FACE_PIXELS[0] < long_edge(box) < 1.15 * FACE_PIXELS[1]:
            tile.boxes.append(box)
        elif long_edge(box) < 2 * FACE_PIXELS[1]:
            tile.ignore(box)
    return tile


def _window(rng: Generator, photo: Photo, box: Box, to_paste: bool) -> Window:
    """Return a tile's window that has the box somewhere in it."""
    max_pixels = np.clip(1.5 * long_edge(box), 30, 64 if to_paste else FACE_PIXELS[1])
    # A photo shrunk to a corner of the tile would leave the rest empty.
    filling = 0 if to_paste else TILE_PIXELS * long_edge(box) / min(photo.image.shape[:2])
    min_pixels = np.clip(filling, FACE_PIXELS[0], 0.8 * max_pixels)
    pixels = transforms.log_uniform(rng, min_pixels, max_pixels)
    window = jittered_window(rng, box, pixels, TILE_PIXELS, jitter=0)
    aside = rng.uniform(-0.45, 0.45, 2) * (TILE_PIXELS - 0.7 * pixels) / window.scale
    return replace(window, middle=window.middle + aside)


def _face_view(rng: Generator, sampler: Sampler, to_paste: bool) -> tuple[Tile, Array]:
    """Return a tile with a face in it, and a mask around that face."""
    photo, face = sampler.face(rng)
    window = _window(rng, photo, face.box, to_paste)
    tile, points = _tile(photo, window), window.from_image(face.points)
    if rng.random() < 0.15:
        tile.image = flock.darkened(rng, tile.image, flock.silhouette(points, TILE_PIXELS, 0.03), 3)
    if rng.random() < 0.5:
        return tile, flock.silhouette(points, TILE_PIXELS, rng.uniform(0.06, 0.2))
    return tile, flock.oval(rng, box_around(points), TILE_PIXELS, 1.25, 1.9)


def _head_view(rng: Generator, sampler: Sampler, to_paste: bool) -> tuple[Tile, Array]:
    """Return a tile with a head to find in it, with or without points, and a mask around that."""
    if rng.random() > _BOXED_HEAD_SHARE:
        return _face_view(rng, sampler, to_paste)
    photo, head = sampler.boxed_head(rng)
    return _oval_view(rng, photo, head.box, to_paste, min_size=1.1)


def _other_view(rng: Generator, sampler: Sampler, to_paste: bool) -> tuple[Tile, Array]:
    """Return a tile with wool or a look-alike in it, and a mask around that."""
    photo, box = sampler.wool(rng) if rng.random() < 0.45 else sampler.background(rng, 0.7)
    return _oval_view(rng, photo, box, to_paste, min_size=0.8)


def _oval_view(
    rng: Generator, photo: Photo, box: Box, to_paste: bool, min_size: float
) -> tuple[Tile, Array]:
    """Return a tile with the box in it, and an oval mask of at least `min_size` times the box."""
    window = _window(rng, photo, box, to_paste)
    spot = box_at(window.from_image(centre(box)), extent(box) * window.scale)
    tile = _tile(photo, window)
    return tile, flock.oval(rng, spot, TILE_PIXELS, min_size, 1.8)


def _paste(tile: Tile, other: Tile, mask: Array) -> None:
    """Copy what is under the mask from the other tile, unless it would bury a head."""

    def covered(box: Box) -> float:
        left, top, right, bottom = np.clip(box, 0, TILE_PIXELS).astype(int)
        return float(mask[top : bottom + 1, left : right + 1].mean())

    if any(covered(box) > 0.3 for box in tile.boxes):
        return
    tile.image = transforms.blend(tile.image, other.image, mask, 3)
    half = CELL_PIXELS // 2
    tile.known = np.where(mask[half::CELL_PIXELS, half::CELL_PIXELS], other.known, tile.known)
    for box in other.boxes:
        if covered(box) > 0.5:
            tile.boxes.append(box)
        elif covered(box) > 0.2:
            tile.ignore(box)


def crowded_tile(rng: Generator, sampler: Sampler) -> Tile:
    tile, _ = (_head_view if rng.random() < 0.55 else _other_view)(rng, sampler, to_paste=False)
    # Look-alikes are pasted too, so that a seam is no sign of a head.
    for _ in range(rng.integers(5)):
        view = _head_view if rng.random() < 0.6 else _other_view
        _paste(tile, *view(rng, sampler, to_paste=True))
    tile.image = transforms.degrade(rng, transforms.relight(rng, tile.image), max_shrink=1.4)
    return tile


def targets(tile: Tile) -> Array:
    """Return each cell's heat, whether it counts, its box's weight, and its encoded box."""
    heat, weight = np.zeros((2, _CELLS, _CELLS))
    counts, shapes = tile.known.copy(), np.zeros((_CELLS, _CELLS, 4))
    for box in tile.boxes:
        offsets = (centre(box) - _CELL_MIDDLES) / CELL_PIXELS
        cells = np.maximum(extent(box) / CELL_PIXELS, 1)
        bump = np.exp(-0.5 * np.square(offsets / np.maximum(cells / 6, 0.55)).sum(axis=-1))
        bump /= bump.max()
        nearest = bump > heat
        shapes[nearest, :2], shapes[nearest, 2:] = offsets[nearest], np.log(cells)
        strong = np.where(bump > 0.25, bump, 0)
        weight[nearest] = (strong / strong.sum())[nearest]
        heat[nearest] = bump[nearest]
        counts |= bump > 0.02
    return np.dstack([heat, counts, weight, shapes]).astype(np.float32)


def detector_batch(rng: Generator, sampler: Sampler, batch: int) -> list[Tensor]:
    """Return mosaics of four tiles, which keep the net off its padding, and then their labels."""
    tiles = [crowded_tile(rng, sampler) for _ in range(4 * batch)]
    return [
        _mosaics([tile.image for tile in tiles]),
        _mosaics([targets(tile) for tile in tiles]),
        torch.tensor([len(tile.boxes) for tile in tiles]).view(batch, 4),
    ]


def detector_loss(net: DetectorNet, inputs: Tensor, cells: Tensor, box_counts: Tensor) -> Tensor:
    """Return the loss on what `detector_batch` drew."""
    logits, shapes = net.logits(inputs)
    wanted = cells.permute(0, 3, 1, 2)
    heat, counts, weight = wanted[:, 0], wanted[:, 1], wanted[:, 2]
    focus = counts * (logits.sigmoid() - heat).square()
    heat_loss = (focus * binary_cross_entropy_with_logits(logits, heat, reduction="none")).sum()
    misses = (shapes - wanted[:, 3:]).abs()
    offset_misses = misses[:, :2] / wanted[:, 5:].exp()
    box_loss = (weight * (2 * offset_misses + misses[:, 2:]).sum(dim=1)).sum()
    return (heat_loss + box_loss) / box_counts.sum().clamp(min=1)


def _mosaics(tiles: list[Array]) -> Tensor:
    edge, _, channels = tiles[0].shape
    grid = np.reshape(tiles, (-1, 2, 2, edge, edge, channels)).swapaxes(2, 3)
    return torch.from_numpy(grid.reshape(-1, 2 * edge, 2 * edge, channels))
