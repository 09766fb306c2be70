"""The `barnsight` command."""

import logging
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from barnsight import Analyzer, __version__
from barnsight.analyze import analyze_paths
from barnsight.backends.choice import BackendChoice, PrecisionChoice
from barnsight.bench import describe_cost, measure
from barnsight.cameras.video_error import VideoError
from barnsight.command import Model, new_app, run_app
from barnsight.config import DEFAULT_FPS, Settings
from barnsight.daemon import Daemon
from barnsight.demo.show import CLIP, show
from barnsight.doctor import Finding, about_this_device, adopt_service_folders, examine
from barnsight.errors import SettingsError
from barnsight.yaml_file import read_yaml

INSTALLED_SETTINGS = Path("/etc/barnsight/barn.yaml")

app = new_app("Sheep head pose and facial landmarks from barn cameras, over MQTT.")

Backend = Annotated[BackendChoice, Option(help="Where the nets run.")]
Precision = Annotated[PrecisionChoice, Option(help="Auto takes INT8 only where it is faster.")]


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def run(config: Annotated[Path, Option(help="The settings, in YAML.", readable=False)]) -> None:
    """Watch cameras and publish their faces, until stopped."""
    Daemon(read_yaml(config, Settings)).run()


@app.command()
def doctor(
    config: Annotated[
        Path, Option(help="The settings, in YAML.", readable=False)
    ] = INSTALLED_SETTINGS,
    report: Annotated[
        Path | None, Option(help="Also write the findings, free of secrets, to this file.")
    ] = None,
) -> None:
    """Check the settings, clock, disk, bundle, GPU, broker and cameras, and name any fix."""
    logging.getLogger("barnsight.backends.choice").setLevel(logging.WARNING)
    if as_service := config == INSTALLED_SETTINGS:
        adopt_service_folders()
    findings: Iterable[Finding]
    try:
        findings, failure = examine(read_yaml(config, Settings), as_service), 1
    except SettingsError as error:
        findings, failure = [Finding("FAIL", "Settings", str(error))], error.exit_status
    lines, failed = [about_this_device()], False
    for finding in findings:
        print(finding, flush=True)
        lines.append(str(finding))
        failed |= finding.verdict == "FAIL"
    if report:
        report.write_text("\n".join(lines) + "\n", "utf-8")
    raise typer.Exit(failure if failed else 0)


@app.command()
def analyze(
    paths: Annotated[
        list[Path], Argument(help="Photos, clips, or folders of them.", readable=False)
    ],
    draw: Annotated[Path | None, Option(help="A folder for copies with the faces drawn.")] = None,
    model: Model = None,
    backend: Backend = BackendChoice.AUTO,
    precision: Precision = PrecisionChoice.AUTO,
    smoothing: Annotated[bool, Option(help="Steady the faces in clips.")] = True,
) -> None:
    """Print one line of JSON for every photo or frame."""
    if not analyze_paths(Analyzer(model, backend, precision=precision), paths, draw, smoothing):
        raise typer.Exit(1)


@app.command()
def bench(
    clip: Annotated[Path | None, Argument(help="Your own footage.", readable=False)] = None,
    config: Annotated[
        Path | None, Option(help="Settings whose cameras to measure instead.", readable=False)
    ] = None,
    seconds: Annotated[float, Option(min=1, max=3600, help="How much of each.")] = 20,
    model: Model = None,
    backend: Backend = BackendChoice.AUTO,
    precision: Precision = PrecisionChoice.AUTO,
) -> None:
    """Time each stage on this computer, and tell how many cameras it will carry."""
    if clip and config:
        raise SettingsError("Name either a clip, or cameras with --config.")
    if config:
        settings = read_yaml(config, Settings)
        analyzer = Analyzer(
            settings.model, settings.backend, settings.state_dir, settings.precision
        )
        sources = {name: (c.source, c.fps) for name, c in settings.cameras.items()}
    else:
        analyzer = Analyzer(model, backend, precision=precision)
        sources = {str(clip or "The demo clip"): (clip or CLIP, DEFAULT_FPS)}
    hardware_decoding = bool(config) and settings.hardware_decoding
    failed = False
    for name, (source, fps) in sources.items():
        try:
            cost = measure(analyzer, name, source, fps, seconds, hardware_decoding)
            print(*describe_cost(name, cost, analyzer.backend), "", sep="\n")
        except VideoError as error:
            print(f"Cannot read {name}: {error}. Check its path or url.", file=sys.stderr)
            failed = True
    raise typer.Exit(int(failed))


@app.command()
def demo(
    source: Annotated[
        str | None, Argument(envvar="BARNSIGHT_DEMO_SOURCE", help="Your own clip or camera URL.")
    ] = None,
    seconds: Annotated[float, Option(min=1, help="How long to run.")] = 30,
    stay: Annotated[bool, Option("--stay", help="Run until Ctrl-C.")] = False,
) -> None:
    """Run the daemon against an embedded broker, and print what a subscriber receives."""
    show(source, None if stay else seconds)


def main() -> None:
    run_app(app)
