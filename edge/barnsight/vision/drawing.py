"""Draws faces on their image, for people to check."""

from collections.abc import Iterable

import cv2
import numpy as np

from barnsight.vision.arrays import Image
from barnsight.vision.face import Face

_SURE, _UNSURE, _INFERRED, _WHITE = (60, 230, 60), (0, 140, 255), (255, 220, 120), (255, 255, 255)
_SUBPIXEL_BITS = 4


def draw_faces(image: Image, faces: Iterable[Face]) -> Image:
    """A copy with boxes, landmarks, angles, and an arrow the way that each nose points."""
    canvas = image.copy()
    for face in faces:
        x, y, width, height = face.box
        edge = max(width, height)
        line, style = max(1, round(edge / 200)), (cv2.LINE_AA, _SUBPIXEL_BITS)
        cv2.rectangle(canvas, _fixed(x, y), _fixed(x + width, y + height), _WHITE, line, *style)
        nose = np.array(face.landmarks["nose"][:2])
        tip = nose - 0.5 * edge * face.pose.matrix()[:2, 2]
        cv2.arrowedLine(canvas, _fixed(*nose), _fixed(*tip), (60, 60, 255), line + 1, *style, 0.2)
        for point in face.landmarks.values():
            if point.confidence is None:
                colour, radius = _INFERRED, max(0.8, edge / 110)
            else:
                colour, radius = _SURE if point.confidence >= 0.5 else _UNSURE, max(1.8, edge / 55)
            cv2.circle(canvas, _fixed(point.x, point.y), *_fixed(radius), colour, -1, *style)
        _caption(canvas, face, scale=max(0.38, edge / 450))
    return canvas


def _caption(canvas: Image, face: Face, scale: float) -> None:
    text = "y{:+d} p{:+d} r{:+d}".format(*map(round, face.pose))
    if face.track is not None:
        text = f"#{face.track} {text}"
    font, thickness = cv2.FONT_HERSHEY_SIMPLEX, max(1, round(1.5 * scale))
    (width, height), descent = cv2.getTextSize(text, font, scale, thickness)
    x = int(max(0, min(face.box[0], canvas.shape[1] - width)))
    y = int(max(height, face.box[1] - 0.25 * face.box[3]))
    cv2.rectangle(canvas, (x, y - height - 1), (x + width, y + descent), (30, 30, 30), -1)
    cv2.putText(canvas, text, (x, y), font, scale, _WHITE, thickness, cv2.LINE_AA)


def _fixed(*pixels: float) -> tuple[int, ...]:
    return tuple(round(value * 2**_SUBPIXEL_BITS) for value in pixels)
