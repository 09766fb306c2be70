"""The `edge-train` command. Its heavy imports wait until they are needed."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from barnsight import Analyzer
from barnsight.command import needing_extra, new_app, run_app
from barnsight.errors import SettingsError
from barnsight.yaml_file import read_yaml

app = new_app("Train and measure Barnsight's models.")

RecipeFile = Annotated[Path, Argument(help="What to train on, and how, in YAML.")]
DataFolder = Annotated[Path, Option(help="The folder with the photos and their labels.")]


@app.command()
def fit(
    recipe: RecipeFile,
    data: DataFolder,
    out: Annotated[Path, Option("--out", "-o", help="The run folder. A run in it is resumed.")],
) -> None:
    """Train the detector, the pose net and the ERT partitions."""
    with needing_extra("train"):
        from barnsight_training.fit import fit
        from barnsight_training.recipe import Recipe

    fit(read_yaml(recipe, Recipe), data, out)
    print(f"Done. Next: edge-export bundle {out} -o BUNDLE")


@app.command()
def evaluate(
    recipe: RecipeFile,
    data: DataFolder,
    model: Annotated[Path | None, Option(help="A bundle other than the shipped one.")] = None,
    fold: Annotated[int, Option(help="One of the recipe's held-out folds.")] = 0,
    record: Annotated[bool, Option(help="Write the figures into the bundle's manifest.")] = False,
) -> None:
    """Measure a bundle end to end, on whole photos that it did not train on."""
    with needing_extra("train"):
        from barnsight_training.evaluation import evaluate
        from barnsight_training.recipe import Recipe

    plan = read_yaml(recipe, Recipe)
    analyzer = Analyzer(model)
    manifest = analyzer.bundle.manifest
    if fold not in manifest.held_out_folds:
        raise SettingsError(
            f"The bundle trained on fold {fold}. Choose one of {list(manifest.held_out_folds)}."
        )
    photos = [photo for photo in plan.photos(data) if photo.fold == fold]
    if not photos:
        raise SettingsError(f"No photo is in fold {fold}. Check the folds of the labels.")
    accuracy = {}
    for group, figures in evaluate(analyzer.pipeline, photos).items():
        accuracy[group] = {name: round(float(value), 4) for name, value in figures.items()}
        print(f"{group:24}", *(f"{name}={value:g}" for name, value in accuracy[group].items()))
    if record:
        manifest.model_copy(update={"accuracy": accuracy}).write(analyzer.bundle.folder)


def main() -> None:
    run_app(app)
