"""Draws hours as an SVG picture: panels over one time axis, the time observed first."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import tzinfo
from html import escape
from itertools import groupby, pairwise
from typing import NamedTuple

from barnsight_research.summaries.hourly import Hour
from barnsight_research.times import HOUR, local

_WIDTH, _LEFT, _RIGHT, _TOP, _PANEL, _GAP = 900, 52, 20, 70, 90, 40
_SHADE, _PALE, _GREY = "#e4e4e4", "#c3cabd", "#79826f"
_GREEN, _BLUE, _ORANGE = "#2f6b45", "#2563b0", "#c2620a"
_MAX_TICKS = 8

Series = tuple[str, Callable[[Hour], float | None]]


def _mean(name: str, factor: float = 1) -> Callable[[Hour], float | None]:
    return lambda hour: None if (mean := hour.mean(name)) is None else factor * mean


class _Panel(NamedTuple):
    title: str
    series: tuple[Series, ...]
    has_bars: bool = False
    is_known: Callable[[Hour], bool] = lambda hour: hour.is_counted
    """Other hours are shaded."""


_PANELS = (
    _Panel(
        "Minutes observed, dark where visits could be counted",
        (
            (_PALE, lambda hour: hour.observed_seconds / 60),
            (_GREY, lambda hour: hour.tracked_seconds / 60),
        ),
        has_bars=True,
        is_known=lambda hour: hour.observed_seconds > 0,
    ),
    _Panel("Visits", ((_GREEN, lambda hour: hour.visits),), has_bars=True),
    _Panel("Minutes of visits", ((_GREEN, lambda hour: hour.visit_seconds / 60),), has_bars=True),
    _Panel("Facing the camera, %", ((_GREEN, _mean("facing_share", 100)),)),
    _Panel(
        "Ear elevation, degrees: left blue, right orange",
        ((_BLUE, _mean("left_ear_elevation")), (_ORANGE, _mean("right_ear_elevation"))),
    ),
    _Panel("Ear changes a minute", ((_GREEN, _mean("ear_changes_per_minute")),)),
)


def plot(title: str, hours: Mapping[int, Hour], timezone: tzinfo | None) -> str:
    """Draw the hours, which are in order, side by side. A dashed line marks those left out."""
    starts = list(hours)
    step = (_WIDTH - _LEFT - _RIGHT) / len(starts)
    bottom = _TOP + len(_PANELS) * (_PANEL + _GAP) - _GAP
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {bottom + 50}" '
        'font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="#fff"/>',
        _text(_LEFT, 28, title, 'font-size="18"'),
        _text(_WIDTH - _RIGHT, 50, "Shaded hours could not be counted", 'text-anchor="end"'),
    ]
    for number, panel in enumerate(_PANELS):
        parts += _draw(panel, list(hours.values()), step, top=_TOP + number * (_PANEL + _GAP))
    for index, (before, after) in enumerate(pairwise(starts), 1):
        if after - before > HOUR:
            line = f"M{_LEFT + step * index:.1f} {_TOP}V{bottom}"
            parts.append(f'<path d="{line}" stroke="#000" stroke-dasharray="4"/>')
    every = math.ceil(len(starts) / _MAX_TICKS)
    for index in range(0, len(starts), every if every <= 12 else math.ceil(every / 24) * 24):
        x, moment = _LEFT + step * index, local(starts[index], timezone)
        parts.append(f'<path d="M{x:.1f} {bottom}v6" stroke="#000"/>')
        for drop, label in ((20, f"{moment:%H:%M %Z}"), (36, f"{moment:%Y-%m-%d}")):
            parts.append(_text(x, bottom + drop, label, 'text-anchor="middle"'))
    return "\n".join([*parts, "</svg>\n"])


def _draw(panel: _Panel, hours: Sequence[Hour], step: float, top: float) -> Iterator[str]:
    marks = [
        (_LEFT + step * index, value, colour)
        for colour, read in panel.series
        for index, hour in enumerate(hours)
        if panel.is_known(hour) and (value := read(hour)) is not None
    ]
    values = [0, 1, *(round(value, 3) for _, value, _ in marks)]
    low, high = math.floor(min(values)), math.ceil(max(values))

    def height_of(value: float) -> float:
        return top + _PANEL * (high - value) / (high - low)

    yield _text(_LEFT, top - 8, panel.title, 'font-weight="bold"')
    left: float = _LEFT
    for is_known, alike in groupby(hours, panel.is_known):
        width = step * len(list(alike))
        if not is_known:
            yield _rectangle(left, top, width, _PANEL, _SHADE)
        left += width
    for value in {low, 0, high}:
        yield f'<path d="M{_LEFT} {height_of(value):.1f}H{_WIDTH - _RIGHT}" stroke="#bbb"/>'
        if value in (low, high):
            yield _text(_LEFT - 6, height_of(value) + 4, str(value), 'text-anchor="end"')
    for x, value, colour in marks:
        y = height_of(value)
        if panel.has_bars:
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
