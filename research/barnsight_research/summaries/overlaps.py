"""Decides which rows count where a camera's runs overlap.

- A device runs one daemon at a time. So if live rows overlap, its clock fell back, and all count.
- Footage can repeat what was recorded live, or other footage. That time counts once.
- Clips that cannot be of one camera are summed as further cameras.
"""

import logging
from array import array
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, count, pairwise
from typing import NamedTuple

import numpy as np

from barnsight.observing.cadence import MIN_VISIT_SECONDS
from barnsight_research.summaries.footage_match import Sightings, is_same_footage
from barnsight_research.summaries.intervals import Interval, Intervals, Timeline
from barnsight_research.summaries.rows import ROUNDING_SECONDS, Place, VisitPart
from barnsight_research.summaries.runs import Run

log = logging.getLogger(__name__)

_UNNAMED = Place("footage", "camera")
"""Where `analyze` records a clip if it is told no camera."""
_TOO_SHORT_TO_COMPARE_SECONDS = 3
_CLEARLY_MORE = 0.05
_FIRST_FRAMES_SECONDS = 0.5


class CountedRun(NamedTuple):
    """A run, the camera that it counts for, and the timeline in which others count instead."""

    camera: Place
    run: Run
    excluded: Timeline

    def counts_start(self, part: VisitPart) -> bool:
        """Tell whether a visit that begins with this part is for this run to count.

        It belongs to the run that counts at the moment when it is no longer a flicker. But if it
        is under way as a clip begins, it belongs to the run that saw it come.
        """
        start = part.interval.start
        was_under_way = start - self.run.interval.start < _FIRST_FRAMES_SECONDS
        return not (
            self.excluded.covers(start + MIN_VISIT_SECONDS - ROUNDING_SECONDS)
            or (was_under_way and self.excluded.covers(start + ROUNDING_SECONDS))
        )


class _Candidate(NamedTuple):
    """An interval that a clip observed, or the daemon if `clip` is None."""

    start: float
    end: float
    quality: float
    clip: Run | None


def counted_runs_of(runs: list[Run], sightings: Sightings) -> list[CountedRun]:
    """Return what counts of each run, and warn of what was done about overlaps."""
    live: dict[Place, list[Run]] = defaultdict(list)
    clips: dict[Place, list[Run]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: (run.interval.start, -run.interval.end, run.name)):
        if run.is_footage:
            clips[run.camera].append(run)
        else:
            live[run.camera] += run.split_where_clock_fell()
    counted: list[CountedRun] = []
    for camera in sorted({*live, *clips}):
        _warn_if_clock_fell(camera, live[camera])
        own, *other_scenes = _group_by_scene(clips[camera], sightings)
        counted += _resolve_overlaps(camera, live[camera], own)
        for number, others in enumerate(other_scenes, 2):
            # No real camera's name has a #.
            numbered = camera._replace(camera=f"{camera.camera} #{number}")
            counted += _resolve_overlaps(numbered, [], others)
        if other_scenes:
            log.warning(
                'Clips of %s show different faces at the same time. All count: the others as "%s '
                '#2" and so on. To sort them by pen, analyse them into a new folder with --camera.',
                camera,
                camera.camera,
            )
    return counted


def _warn_if_clock_fell(camera: Place, live: list[Run]) -> None:
    if len(live) < 2:
        return
    twice = Timeline.covering(chain(*(run.observed for run in live)), times=2).seconds
    if twice >= 1:
        log.warning(
            "The clock of %s fell back, and showed %.0f s twice. All of it counts, so an hour may "
            "hold more than 3,600 s.",
            camera,
            twice,
        )


def _group_by_scene(clips: list[Run], sightings: Sightings) -> list[list[Run]]:
    """Sort clips, which come in order of start, into as few cameras as could have filmed them."""

    def conflict(earlier: Run, clip: Run) -> bool:
        # A camera's name is believed, since a start that is a little off would look different too.
        is_in_doubt = clip.interval.start - earlier.interval.start < ROUNDING_SECONDS or (
            clip.camera == _UNNAMED
            and earlier.interval.overlap(clip.interval).seconds > _TOO_SHORT_TO_COMPARE_SECONDS
        )
        return is_in_doubt and not is_same_footage(earlier, clip, sightings)

    groups: list[list[Run]] = [[]]
    playing: dict[Run, int] = {}
    for clip in clips:
        playing = {run: i for run, i in playing.items() if run.interval.end > clip.interval.start}
        taken = {i for earlier, i in playing.items() if conflict(earlier, clip)}
        playing[clip] = next(i for i in count() if i not in taken)
        if playing[clip] == len(groups):
            groups.append([])
        groups[playing[clip]].append(clip)
    return groups


def _resolve_overlaps(camera: Place, live: list[Run], clips: list[Run]) -> list[CountedRun]:
    """Give each moment to one clip, or to the live runs."""
    if not clips:
        return [CountedRun(camera, run, Timeline()) for run in live]
    runs = {**dict.fromkeys(live), **{clip: clip for clip in clips}}
    seen_live = Timeline.covering(chain(*(run.observed for run in live)))
    observed = chain(seen_live, *(clip.observed for clip in clips))
    if (twice := Timeline.covering(observed, times=2).seconds) >= 1:
        log.warning("%.0f s of %s were recorded twice, and count once.", twice, camera)
    timeline, winners = Timeline(), []
    for interval, winner in _winners(runs):
        timeline.append(interval)
        winners.append(winner)
    counted = []
    for run, clip in runs.items():
        lost = (timeline[i] for i in timeline.touching(run.interval) if winners[i] is not clip)
        counted.append(CountedRun(camera, run, Timeline.covering(lost)))
    return counted


def _winners(runs: dict[Run, Run | None]) -> Iterator[tuple[Interval, Run | None]]:
    """Yield each interval with the clip that counts: the last, unless another saw clearly more.

    So the one that takes over has seen the visits that are under way, and they stay whole.
    """
    moments, waiting = _candidates(runs)
    upcoming = next(waiting, None)
    active: list[_Candidate] = []
    winner = None
    for start, end in pairwise(moments):
        while upcoming and upcoming.start <= start:
            active.append(upcoming)
            upcoming = next(waiting, None)
        if active := [candidate for candidate in active if candidate.end > start]:
            winner = max(active, key=lambda c: c.quality + _CLEARLY_MORE * (c.clip is winner)).clip
            yield Interval(start, end), winner


def _candidates(runs: dict[Run, Run | None]) -> tuple[Iterator[float], Iterator[_Candidate]]:
    """Return the moments at which candidates start or end, and the candidates, both in order."""
    intervals, qualities, clips = Intervals(), array("d"), []
    for run, clip in runs.items():
        for seen in run.observations():
            if seen.analysed_share:
                intervals.append(seen.interval)
                qualities.append(seen.analysed_share + seen.tracked_share)
                clips.append(clip)
    moments = map(float, np.union1d(intervals.starts, intervals.ends))
    order = np.argsort(intervals.starts, kind="stable")
    return moments, (_Candidate(*intervals[i], qualities[i], clips[i]) for i in order)
