import numpy as np


def assert_same_faces(on_gpu, on_cpu, two_sheep):
    """On two faces, and on more than one batch of them in a larger frame."""
    for image, count in ((two_sheep, 2), (np.tile(two_sheep, (3, 3, 1)), 18)):
        found, wanted = (
            np.array([[p[:2] for p in face.landmarks.values()] for face in analyzer.analyze(image)])
            for analyzer in (on_gpu, on_cpu)
        )
        assert len(found) == len(wanted) == count
        errors = np.linalg.norm(found[:, None] - wanted, axis=-1).mean(axis=-1).min(axis=0)
        assert errors.max() < 1.0
