"""Makes one photo look like many: other light and cameras, bent shapes, things in the way."""

import cv2
import numpy as np
from numpy.random import Generator

from barnsight.arrays import Array, Image, Points
from barnsight.bundle.landmarks import CORE
from barnsight.vision.boxes import box_around, long_edge
from barnsight_training.labels.template import EARS, pinned_spline


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def warp(rng: Generator, image: Image, points: Points) -> tuple[Image, Points]:
    """Swing the ears and reshape the face a little, with a thin-plate spline."""
    edge = len(image)
    moved = points[:CORE] + rng.normal(0, 0.01 * long_edge(box_around(points)), (CORE, 2))
    moved[6:] = points[6:CORE] + 2 * (moved[6] - points[6])  # nose and mouth go together
    for base, tip, *_ in EARS:
        swing = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 14), rng.uniform(0.85, 1.2))[:, :2]
        moved[tip] = moved[base] + swing @ (points[tip] - points[base])
    pins = np.array([[-0.2, -0.2], [-0.2, 1.2], [1.2, -0.2], [1.2, 1.2]])
    to_source = pinned_spline(moved / edge, points[:CORE] - moved, pins, smoothing=0.002)
    steps = (np.arange(16) + 0.5) / 16
    coarse = to_source(np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2))
    shifts = cv2.resize(coarse.reshape(16, 16, 2).astype(np.float32), (edge, edge))
    shifts[..., 0] += np.arange(edge, dtype=np.float32)
    shifts[..., 1] += np.arange(edge, dtype=np.float32)[:, None]
    warped = cv2.remap(image, shifts, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    # The spline maps the warped image to the source, so the points need its inverse.
    landed = np.vstack([moved, points[CORE:]])
    for _ in range(3):
        landed = points - to_source(landed / edge)
    return warped, landed


def blend(under: Image, over: Image, mask: Array, feather_pixels: float) -> Image:
    """Lay `over` on `under` where the uint8 mask is set, with a soft edge."""
    weight = cv2.blur(mask.astype(np.float32), (int(feather_pixels) | 1,) * 2)
    return cv2.blendLinear(over, under, weight, 1 - weight)


def blots(rng: Generator, edge: int) -> Image:
    """Return soft, random blots of one hue, like bedding that is out of focus."""
    cells = round(log_uniform(rng, 3, 16))
    coarse = rng.normal(rng.uniform(80, 170), rng.uniform(20, 70), (cells, cells, 1))
    tinted = coarse * np.sort(rng.uniform(0.6, 1, 3))
    smooth = cv2.resize(tinted, (edge, edge), interpolation=cv2.INTER_CUBIC)
    return np.clip(smooth, 0, 255).astype(np.uint8)


def obstacle(rng: Generator, edge: int) -> Array:
    """Return the mask of a neighbour's back or a hurdle's bar, for a square crop."""
    mask = np.zeros((edge, edge), np.uint8)
    angle = rng.uniform(0, 2 * np.pi)
    outwards = np.array([np.cos(angle), np.sin(angle)])
    if rng.random() < 0.7:
        radius = rng.uniform(0.2, 0.7) * edge
        middle = edge / 2 + outwards * (radius + rng.uniform(0.13, 0.35) * edge)
        cv2.circle(mask, middle.astype(int).tolist(), int(radius), 1, -1)
    else:
        middle = rng.uniform(0.2, 0.8, 2) * edge
        ends = [(middle + sign * edge * outwards).astype(int).tolist() for sign in (-1, 1)]
        cv2.line(mask, *ends, 1, int(rng.uniform(0.02, 0.08) * edge))
    return mask


def beyond_frame(rng: Generator, edge: int) -> Array:
    """Return the mask of what a frame's edge cuts off a square crop."""
    mask = np.zeros((edge, edge), np.uint8)
    mask[: int(rng.uniform(0.1, 0.33) * edge)] = 1
    return np.ascontiguousarray(np.rot90(mask, int(rng.integers(4))))


def infrared(rng: Generator, image: Image) -> Image:
    """Imitate a night camera, by guess: red-heavy grey, lit from the lens, soft and noisy."""
    grey = cv2.transform(image, np.array([[0.1, 0.3, 0.6]])).astype(np.float32) / 255
    rows, columns = (cv2.getGaussianKernel(n, 0.55 * n, cv2.CV_32F) for n in grey.shape)
    beam = (rows / rows.max()) @ (columns / columns.max()).T
    lit = cv2.GaussianBlur(255 * grey ** rng.uniform(0.6, 0.9) * beam, (0, 0), 0.7)
    return cv2.cvtColor(noisy(rng, lit, rng.uniform(3, 8)), cv2.COLOR_GRAY2BGR)


def motion_blur(image: Image, pixels: float, degrees: float) -> Image:
    reach = int(pixels / 2) + 2
    along = np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    trail = np.rint(reach + np.linspace(-pixels / 2, pixels / 2, 64)[:, None] * along).astype(int)
    kernel = np.zeros((2 * reach + 1,) * 2, np.float32)
    np.add.at(kernel, (trail[:, 1], trail[:, 0]), 1 / len(trail))
    return cv2.filter2D(image, -1, kernel)


def noisy(rng: Generator, image: Array, sigma: float) -> Image:
    grain = sigma * rng.standard_normal(image.shape[:2], np.float32)
    return np.clip(image + (grain[..., None] if image.ndim == 3 else grain), 0, 255).astype("u1")


def relight(rng: Generator, image: Image) -> Image:
    """Change the exposure, white balance and saturation, or remove all colour."""
    if rng.random() < 0.1:
        return infrared(rng, image)
    saturation = 0 if rng.random() < 0.12 else rng.uniform(0.5, 1.4)
    mix = saturation * np.eye(3) + (1 - saturation) * np.array([0.114, 0.587, 0.299])
    balance = np.exp(rng.normal(0, 0.06, (3, 1))) if saturation else 1
    curve = np.linspace(0, 1, 256) ** log_uniform(rng, 0.55, 1.9)
    curve = 255 * (curve * rng.uniform(0.65, 1.25) + rng.uniform(-0.05, 0.1))
    return cv2.LUT(cv2.transform(image, mix * balance), np.clip(curve, 0, 255).astype(np.uint8))


def degrade(rng: Generator, image: Image, max_shrink: float) -> Image:
    """Add distance, movement, noise and compression. `max_shrink` bounds the detail lost."""
    edge = len(image)
    if rng.random() < 0.2:
        image = motion_blur(image, rng.uniform(1, 3.5) * max_shrink, rng.uniform(0, 180))
    if rng.random() < 0.45:
        small = round(edge / rng.uniform(1, max_shrink))
        image = cv2.resize(image, (small, small), interpolation=cv2.INTER_AREA)
    if rng.random() < 0.25:
        image = noisy(rng, image, rng.uniform(2, 10))
    if rng.random() < 0.4:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 85))]
        image = cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], cv2.IMREAD_COLOR)
    return cv2.resize(image, (edge, edge))
