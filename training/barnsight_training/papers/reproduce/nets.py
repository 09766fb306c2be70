"""The experiments that involve a net, and so are tested on fold 0 alone."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from barnsight import Analyzer
from barnsight.vision.detection import Detection
from barnsight.vision.nets.pose import predict
from barnsight.vision.pipeline import Pipeline
from barnsight_training.evaluation.scoring import Outcome
from barnsight_training.labels.labelled import LabelledFace, Photo
from barnsight_training.papers.hopenet import Hopenet
from barnsight_training.papers.hopenet_trainer import poses_from, train_hopenet
from barnsight_training.papers.recipe import HopenetRecipe
from barnsight_training.papers.reproduce.study import TEST_FOLD, VALIDATION_FOLD, Study

# A tenth of the preset's, which would take two cores the better part of a day.
_HOPENET_COPIES = 2


def shipped_pipeline() -> Pipeline:
    return Analyzer(backend="cpu", precision="fp32", threads=1).pipeline


def head_in_labelled_box(pipeline: Pipeline, photo: Photo, face: LabelledFace) -> Detection:
    """Run the pose net's two passes, with the labelled box in place of the detector's."""
    (rough,) = predict(pipeline.pose, photo.image, [face.labelled_box])
    return predict(pipeline.pose, photo.image, [rough.box], flip=True)[0]


def hopenet(study: Study) -> None:
    def experiment(_: Generator) -> dict[str, Any]:
        training = study.faces(lambda fold: fold not in (TEST_FOLD, VALIDATION_FOLD))
        validation = study.faces(lambda fold: fold == VALIDATION_FOLD)
        testing = study.faces(lambda fold: fold == TEST_FOLD)
        recipe = HopenetRecipe(copies=_HOPENET_COPIES)
        if study.quick:
            recipe, training = recipe.model_copy(update={"pretrained": False}), training[:2]
        if not (weights := study.folder / "hopenet.pt").exists():
            train_hopenet(study.scaled(recipe), 0, training, validation, weights)
        return {
            "poses": poses_from(Hopenet.load(weights), testing),
            "labelled": [face.pose for _, face in testing],
            "mean": np.mean([face.pose for _, face in training], axis=0),
        }

    study.measure("hopenet", experiment)


def shipped(study: Study) -> None:
    def experiment(with_profiles: bool, _: Generator) -> dict[str, Any]:
        pipeline, outcomes = shipped_pipeline(), []
        for photo, face in study.faces(lambda fold: fold == TEST_FOLD, with_profiles):
            head = pipeline.align(photo.image, head_in_labelled_box(pipeline, photo, face))
            outcomes.append((Outcome(face, head).error, head.pose))
        return dict(zip(("errors", "poses"), zip(*outcomes, strict=True), strict=True))

    study.measure("shipped", partial(experiment, False))
    study.measure("profiles-shipped", partial(experiment, True))
