"""The recipe of `preset: large`."""

from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, ValidationInfo, model_validator

from barnsight.bundle.manifest import DINOV2
from barnsight.settings.yaml_file import Section
from barnsight_training.recipe import DetectorRecipe, PoseRecipe, Recipe

_UNUSED_KEYS = {"ert", "rounds", "score_fold", "start_from", "swivelled_copies"}


class DetectorDecoderRecipe(DetectorRecipe):
    backbone: Literal["vit_small_patch14_dinov2.lvd142m"] = DINOV2
    steps: PositiveInt = 700
    batch: PositiveInt = 8
    learning_rate: float = Field(0.004, gt=0)
    min_score: float = Field(0.2, gt=0, lt=1)


class PoseDecoderRecipe(PoseRecipe):
    backbone: Literal["vit_small_patch14_dinov2.lvd142m"] = DINOV2
    steps: PositiveInt = 3200
    learning_rate: float = Field(0.004, gt=0)


class CacheRecipe(Section):
    """How many batches go through the backbone, and how many photos are mined for them."""

    detector_batches: PositiveInt = 130
    pose_batches: PositiveInt = 380
    mined_photos: NonNegativeInt = 2500

    def batches(self, name: str) -> int:
        return {"detector": self.detector_batches, "pose": self.pose_batches}[name]


class LargeRecipe(Recipe):
    """The labels that the large bundle's decoders learn from, and how."""

    ignored_keys = ()

    detector: DetectorDecoderRecipe = DetectorDecoderRecipe()
    pose: PoseDecoderRecipe = PoseDecoderRecipe()
    cache: CacheRecipe = CacheRecipe()

    @model_validator(mode="before")
    @classmethod
    def _keys_fit_the_preset(cls, given: Any, info: ValidationInfo) -> Any:
        if info.context and isinstance(given, dict) and (unused := _UNUSED_KEYS & given.keys()):
            raise ValueError(
                f"sets {min(unused)}, which `preset: large` has no use for. Remove it."
            )
        return given

    @model_validator(mode="after")
    def _backbone_is_pretrained(self) -> "LargeRecipe":
        if not (self.detector.pretrained and self.pose.pretrained):
            raise ValueError("never trains its backbone. Remove `pretrained: false`.")
        return self
