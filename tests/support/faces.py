import numpy as np


def left_to_right(faces):
    return sorted(faces, key=lambda face: face.box[0])


def points(face):
    return np.array([landmark[:2] for landmark in face.landmarks.values()])
