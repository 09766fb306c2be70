"""Labels for training tests. Importing this skips a test module that lacks the training stack."""

import json
from pathlib import Path

import pytest

pytest.importorskip("timm", reason="needs `make setup EXTRAS=all`")

RECIPE = Path(__file__).parents[2] / "training/sheep/benchmark.yaml"


def write_coco(path, names, faces):
    """`faces` maps a photo's name to its entry's fields and its faces' (points, 2) arrays."""
    images, annotations = [], []
    for number, (name, (fields, shapes)) in enumerate(faces.items()):
        images.append({"id": number, "file_name": name, **fields})
        for shape in shapes:
            keypoints = [value for x, y in shape for value in (float(x), float(y), 2)]
            annotations.append({"image_id": number, "category_id": 1, "keypoints": keypoints})
    categories = [{"id": 1, "name": "sheep", "keypoints": list(names)}]
    path.write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )
    return path
