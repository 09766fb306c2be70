"""The `edge-export` command. Only `bundle` needs the training stack."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from barnsight.backends.choice import BackendChoice, open_backend
from barnsight.bundle import FILE_NAME, Bundle
from barnsight.command import needing_extra, new_app, run_app
from barnsight.errors import SettingsError
from barnsight.host import default_state_dir
from barnsight_export.description import describe

app = new_app("Turn a training run into a bundle, and a bundle into TensorRT engines.")

BundleFolder = Annotated[Path | None, Argument(help="A bundle other than the shipped one.")]


@app.command()
def bundle(
    run: Annotated[Path, Argument(help="The folder that `edge-train fit` wrote.")],
    out: Annotated[Path, Option("--out", "-o", help="The bundle's folder.")],
    name: Annotated[str, Option(help="The start of the model's id in messages.")] = "sheep",
) -> None:
    """Export the nets and the ERT partitions, and check them against the trained ones."""
    if not re.fullmatch(FILE_NAME, name):
        raise SettingsError("--name cannot be an id. Use letters, digits and hyphens.")
    with needing_extra("train"):
        from barnsight_export.bundling import write_bundle
        from barnsight_training.run import Run

    print(*describe(write_bundle(Run.open(run), out, name)), sep="\n")


@app.command()
def engine(
    bundle: BundleFolder = None,
    state_dir: Annotated[Path | None, Option(help="The daemon's state_dir.")] = None,
) -> None:
    """Build and check the TensorRT engines on this device, ahead of the daemon's first start."""
    state_dir = state_dir or default_state_dir()
    backend = open_backend(Bundle.open(bundle), BackendChoice.TENSORRT, state_dir)
    print(f"The {backend.precision} engines under {state_dir} pass the self-check.")


@app.command()
def inspect(bundle: BundleFolder = None) -> None:
    """Verify a bundle and describe it."""
    print(*describe(Bundle.open(bundle)), sep="\n")


def main() -> None:
    run_app(app)
