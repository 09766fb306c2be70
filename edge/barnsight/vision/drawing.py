"""Draws heads and faces on their image, for people to check."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from barnsight.arrays import Array, Image
from barnsight.bundle.landmarks import CORE
from barnsight.vision.angles import Pose
from barnsight.vision.captions import Captions
from barnsight.vision.face import Face
from barnsight.vision.head import Head, faces_of

_SURE, _UNSURE, _INFERRED, _WHITE = (60, 230, 60), (0, 140, 255), (255, 220, 120), (255, 255, 255)
_FORWARD, _UP, _LEFT, _ZONE = (60, 60, 255), (0, 220, 255), (255, 120, 40), (255, 90, 200)
_EAR, _FACELESS = (255, 255, 0), (0, 230, 255)
_SUBPIXEL_BITS = 4
_STYLE = (cv2.LINE_AA, _SUBPIXEL_BITS)


def draw_marks(image: Image, heads: Sequence[Head], scale: float = 1.0) -> Image:
    """Return a copy with boxes, landmarks, pose and ears. `scale` maps the heads to this image."""
    canvas = image.copy()
    for head in heads:
        _draw_box(canvas, head, scale)
    for face in faces_of(heads):
        _draw_face(canvas, face, scale)
    return canvas


def draw_heads(image: Image, heads: Sequence[Head]) -> Image:
    """Return a copy with those marks, and captions."""
    canvas, faces = draw_marks(image, heads), faces_of(heads)
    captions = Captions(canvas, map(_outline, heads))
    # An ear's angle goes first, since it must stay near its ear.
    for face in faces:
        _write_ear_angles(captions, face)
    for head in heads:
        _write_track_and_pose(captions, head)
    return canvas


def draw_outlines(image: Image, outlines: Iterable[Array]) -> Image:
    """Return a copy with polygons, whose corners are given as fractions of the image."""
    corners = [np.rint(outline * image.shape[1::-1]).astype(np.int32) for outline in outlines]
    return cv2.polylines(image.copy(), corners, True, _ZONE, 2, cv2.LINE_AA)


def _outline(head: Head) -> Array:
    if head.face:
        return np.array([xy for *xy, _ in head.face.landmarks.values()])
    x, y, width, height = head.box
    return np.array([(x, y), (x + width, y), (x + width, y + height), (x, y + height)])


def _draw_box(canvas: Image, head: Head, scale: float) -> None:
    x, y, width, height = scale * np.array(head.box)
    colour, line = _WHITE if head.face else _FACELESS, _line_width(max(width, height))
    cv2.rectangle(canvas, _fixed(x, y), _fixed(x + width, y + height), colour, line, *_STYLE)


def _draw_face(canvas: Image, face: Face, scale: float) -> None:
    edge = scale * max(face.box[2:])
    line = _line_width(edge)
    _draw_axes(canvas, _place(face, "nose", scale), face.pose, edge, line + 1)
    for side in _ear_captions(face):
        base, tip = (_place(face, f"{side}_ear_{part}", scale) for part in ("base", "tip"))
        cv2.line(canvas, _fixed(*base), _fixed(*tip), _EAR, line + 1, *_STYLE)
    for index, point in enumerate(face.landmarks.values()):
        colour = _INFERRED
        if point.confidence is not None:
            colour = _SURE if point.confidence >= 0.5 else _UNSURE
        radius = max(1.8, edge / 55) if index < CORE else max(0.8, edge / 110)
        place = _fixed(scale * point.x, scale * point.y)
        cv2.circle(canvas, place, *_fixed(radius), colour, -1, *_STYLE)


def _draw_axes(canvas: Image, nose: Array, pose: Pose, edge: float, line: int) -> None:
    left, down, back = edge * pose.matrix()[:2].T
    cv2.line(canvas, _fixed(*nose), _fixed(*nose + left / 4), _LEFT, line, *_STYLE)
    cv2.line(canvas, _fixed(*nose), _fixed(*nose - down / 4), _UP, line, *_STYLE)
    cv2.arrowedLine(canvas, _fixed(*nose), _fixed(*nose - back / 2), _FORWARD, line, *_STYLE, 0.2)


def _ear_captions(face: Face) -> dict[str, str]:
    """Return a caption for each side whose ear has an angle: e for elevation, s for sweep."""
    return {
        side: f"{letter}{round(degrees):+d}"
        for side, ear in face.ears.items()
        for letter, degrees in (("e", ear.elevation), ("s", ear.sweep))
        if degrees is not None
    }


def _write_ear_angles(captions: Captions, face: Face) -> None:
    edge = max(face.box[2:])
    for side, text in _ear_captions(face).items():
        captions.write(text, _place(face, f"{side}_ear_tip"), edge, _font_size(edge), _EAR)


def _write_track_and_pose(captions: Captions, head: Head) -> None:
    """Write the track and the pose, or the track alone where a crowd leaves no room for both."""
    x, y, width, height = head.box
    edge, above = max(width, height), np.array([x + width / 2, y])
    texts = [] if head.track is None else [f"#{head.track}"]
    if head.face:
        pose = "y{:+d} p{:+d} r{:+d}".format(*map(round, head.face.pose))
        texts.insert(0, " ".join([*texts, pose]))
    for text in texts:
        if captions.write(text, above, 1.25 * edge, _font_size(edge), _WHITE):
            return


def _line_width(head_pixels: float) -> int:
    return max(1, round(head_pixels / 200))


def _font_size(face_pixels: float) -> float:
    return max(0.38, face_pixels / 450)


def _place(face: Face, landmark: str, scale: float = 1.0) -> Array:
    return scale * np.array(face.landmarks[landmark][:2])


def _fixed(*pixels: float) -> tuple[int, ...]:
    """Convert to the fixed-point numbers in which OpenCV draws between pixels."""
    return tuple(round(value * 2**_SUBPIXEL_BITS) for value in pixels)
