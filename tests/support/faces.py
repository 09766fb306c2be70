from dataclasses import replace

import numpy as np

from barnsight import Ear, Face, Head, Landmark, Pose
from barnsight.bundle.landmarks import LANDMARKS
from barnsight.vision.ears import SIDES


def left_to_right(faces):
    return sorted(faces, key=lambda face: face.box[0])


def points(face):
    return np.array([landmark[:2] for landmark in face.landmarks.values()])


def face_at(track=1, x=100, y=100, edge=80, pose=(0, 0, 0), ears=(10, 10), zones=()):
    """A face for a scripted timeline, with its nose at x, y. `ears` are left and right."""
    landmarks = dict.fromkeys(LANDMARKS, Landmark(x, y, 0.9))
    ears = {side: Ear(elevation, None) for side, elevation in zip(SIDES, ears, strict=True)}
    box = (x - edge / 2, y - edge / 2, edge, edge)
    return Face(track, 0.99, box, Pose(*pose), landmarks, ears, zones)


def head_with(face):
    return Head(face.track, face.score, face.box, face.landmarks["nose"][:2], face, face.zones)


def head_at(*place, faceless=False, **looks):
    """The head of `face_at`, or the same head while it looks away."""
    head = head_with(face_at(*place, **looks))
    return replace(head, face=None) if faceless else head
