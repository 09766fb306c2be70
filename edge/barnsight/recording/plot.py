"""Hours as an SVG picture: panels over one time axis, the time observed first."""

import math
from collections.abc import Callable, Iterator, Mapping
from datetime import tzinfo
from html import escape

from barnsight.recording.hourly import HOUR, Hour, local

_WIDTH, _LEFT, _RIGHT, _TOP, _PANEL, _GAP = 900, 52, 20, 70, 90, 40
_GREY, _GREEN, _BLUE, _ORANGE = "#8b9385", "#2f6b45", "#2563b0", "#c2620a"
_MOST_TICKS = 8

Series = tuple[str, Callable[[Hour], float | None]]


def _mean(name: str, factor: float = 1) -> Callable[[Hour], float | None]:
    return lambda hour: None if (mean := hour.measures[name].mean) is None else factor * mean


# Each panel's title, whether it has bars or dots, and its series with their colours.
_PANELS: tuple[tuple[str, bool, tuple[Series, ...]], ...] = (
    ("Minutes observed", True, ((_GREY, lambda hour: hour.observed_seconds / 60),)),
    ("Visits", True, ((_GREEN, lambda hour: hour.visits),)),
    ("Minutes of visits", True, ((_GREEN, lambda hour: hour.visit_seconds / 60),)),
    ("Facing the camera, %", False, ((_GREEN, _mean("facing_share", 100)),)),
    (
        "Ear elevation, degrees: left blue, right orange",
        False,
        ((_BLUE, _mean("left_ear_elevation")), (_ORANGE, _mean("right_ear_elevation"))),
    ),
    ("Ear changes a minute", False, ((_GREEN, _mean("ear_changes_per_minute")),)),
)


def plot(title: str, hours: Mapping[float, Hour], zone: tzinfo | None) -> str:
    first, count = min(hours), round((max(hours) - min(hours)) / HOUR) + 1
    step = (_WIDTH - _LEFT - _RIGHT) / count
    by_x = {_LEFT + step * (start - first) / HOUR: hour for start, hour in hours.items()}
    bottom = _TOP + len(_PANELS) * (_PANEL + _GAP) - _GAP
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {bottom + 50}" '
        'font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="#fff"/>',
        _text(_LEFT, 28, title, 'font-size="18"'),
        _text(_WIDTH - _RIGHT, 50, "Shaded hours were not observed", 'text-anchor="end"'),
    ]
    for number, panel in enumerate(_PANELS):
        parts += _panel(*panel, by_x, step, top=_TOP + number * (_PANEL + _GAP))
    every = math.ceil(count / _MOST_TICKS)
    for index in range(0, count, every if every <= 12 else math.ceil(every / 24) * 24):
        x, moment = _LEFT + step * index, local(first + index * HOUR, zone)
        parts.append(f'<path d="M{x:.1f} {bottom}v6" stroke="#000"/>')
        for drop, label in ((20, f"{moment:%H:%M %Z}"), (36, f"{moment:%Y-%m-%d}")):
            parts.append(_text(x, bottom + drop, label, 'text-anchor="middle"'))
    return "\n".join([*parts, "</svg>\n"])


def _panel(
    title: str, bars: bool, series: tuple[Series, ...], by_x: Mapping[float, Hour],
    step: float, top: float,
) -> Iterator[str]:  # fmt: skip
    marks = [
        (x, value, colour)
        for colour, read in series
        for x, hour in by_x.items()
        if (value := read(hour)) is not None
    ]
    values = [0, 1, *(value for _, value, _ in marks)]
    low, high = math.floor(min(values)), math.ceil(max(values))

    def height_of(value: float) -> float:
        return top + _PANEL * (high - value) / (high - low)

    yield _text(_LEFT, top - 8, title, 'font-weight="bold"')
    yield _rectangle(_LEFT, top, _WIDTH - _LEFT - _RIGHT, _PANEL, "#e4e4e4")
    for x in (x for x, hour in by_x.items() if hour.observed_seconds):
        yield _rectangle(x, top, step + 0.3, _PANEL, "#fff")
    for value in {low, 0, high}:
        yield f'<path d="M{_LEFT} {height_of(value):.1f}H{_WIDTH - _RIGHT}" stroke="#bbb"/>'
        if value in (low, high):
            yield _text(_LEFT - 6, height_of(value) + 4, str(value), 'text-anchor="end"')
    for x, value, colour in marks:
        y = height_of(value)
        if bars:
            yield _rectangle(x + 0.1 * step, y, 0.8 * step, top + _PANEL - y, colour)
        else:
            yield f'<circle cx="{x + step / 2:.1f}" cy="{y:.1f}" r="3" fill="{colour}"/>'


def _rectangle(x: float, y: float, width: float, height: float, colour: str) -> str:
    return (
        f'<rect x="{x:.2f}" y="{y:.1f}" width="{width:.2f}" height="{height:.1f}" fill="{colour}"/>'
    )


def _text(x: float, y: float, text: str, style: str) -> str:
    shown = escape("".join(filter(str.isprintable, text)))
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{shown}</text>'
