"""Turns one camera's analysed frames into events: its faces, visits and coverage."""

import math
from dataclasses import replace
from typing import NamedTuple

from barnsight.observing.cadence import max_frame_seconds
from barnsight.observing.coverage import CoverageCounter, Quality, is_colourless, sharpness
from barnsight.observing.events import Event, FacesSeen, VisitPartEnded
from barnsight.observing.liveness import FreezeDetector
from barnsight.observing.presence import OnStretch
from barnsight.observing.visit_crops import VisitCrops
from barnsight.observing.visits import VisitPart, VisitTracker
from barnsight.settings.camera import ViewSettings
from barnsight.system.clock import Moment
from barnsight.system.pace import Pace
from barnsight.vision.head import Head
from barnsight.vision.picture import Picture
from barnsight.vision.tracking.tracker import OUTAGE_SECONDS

_QUALITY_SECONDS = 20
# A frame that has arrived may still be waiting for its turn.
_GRACE_SECONDS = 3.0


class _HeldFrame(NamedTuple):
    moment: Moment
    heads: list[Head]
    quality: Quality | None


class Observer:
    """Reports one camera's faces at once, and its visits and coverage once they are certain.

    A frame is held back from those two until a later one shows that the picture was live. If it
    turns out to be frozen instead, the frames held count for nothing.
    """

    def __init__(
        self, settings: ViewSettings, seconds: float, crops: VisitCrops | None = None,
        on_stretch: OnStretch | None = None,
    ) -> None:  # fmt: skip
        self._crops = crops
        self._visits = VisitTracker(settings.fps)
        self._coverage = CoverageCounter(settings.fps, seconds, on_stretch)
        self._liveness = FreezeDetector(settings.fps)
        self._publishing = Pace(settings.publish_fps) if settings.publish_fps else None
        self._showed_faces = False
        self._silence_seconds = max(OUTAGE_SECONDS, max_frame_seconds(settings.fps))
        self._last_frame = self._quality_due = -math.inf
        # Frames in order, and between them the ends of periods of coverage.
        self._held: list[_HeldFrame | Moment] = []
        self._held_tracks: set[int | None] = set()

    @property
    def fault(self) -> str | None:
        """What is wrong with the picture, if it is frozen or blank."""
        return self._liveness.fault

    def update(self, picture: Picture, heads: list[Head], moment: Moment) -> list[Event]:
        """Take the next analysed frame, whose `heads` have been through `Zones`."""
        seconds = moment.monotonic
        events = self._end_if_silent(seconds, moment)
        self._last_frame = seconds
        if self._liveness.update(picture.grey, heads, seconds):
            events += self._count_held()
        if self.fault:
            heads = []
            events += self._discard_held(moment)
        else:
            self._hold(picture, heads, moment)
            events += self._visit_events(
                self._visits.end_unseen(seconds, self._held_tracks), moment
            )
        if self._crops:
            self._crops.forget_all_but(self._visits.tracks | self._held_tracks)
        if self._should_publish(any(head.face for head in heads), seconds):
            events.insert(0, FacesSeen(moment, picture.shape, heads))
        return events

    def check(self, moment: Moment) -> list[Event]:
        """Finish what is open if no more frames come. Call it between them."""
        return self._end_if_silent(moment.monotonic - _GRACE_SECONDS, moment)

    def end_period(self, moment: Moment) -> list[Event]:
        """End a period of coverage. If frames are held, its report comes with a later call."""
        self._quality_due = -math.inf
        if self._held:
            self._held.append(moment)
            return []
        return [self._coverage.end_period(moment)]

    def close(self, moment: Moment) -> list[Event]:
        """End all visits and the last period of coverage."""
        events = self._count_held() + self._visit_events(self._visits.close(), moment)
        return [*events, self._coverage.end_period(moment)]

    def _hold(self, picture: Picture, heads: list[Head], moment: Moment) -> None:
        quality = None
        if moment.monotonic >= self._quality_due:
            self._quality_due = moment.monotonic + _QUALITY_SECONDS
            image = picture[:, :]
            quality = Quality(is_colourless(image), sharpness(image))
        # Where frames pile up, landmarks would be most of their memory. Visits do not need them.
        held = [_without_landmarks(head) for head in heads] if self._held else heads
        self._held.append(_HeldFrame(moment, held, quality))
        self._held_tracks.update(head.track for head in heads)
        if self._crops:
            self._crops.consider(picture, heads)

    def _take_held(self) -> list[_HeldFrame | Moment]:
        held, self._held, self._held_tracks = self._held, [], set()
        return held

    def _count_held(self) -> list[Event]:
        events: list[Event] = []
        for held in self._take_held():
            if isinstance(held, Moment):
                events.append(self._coverage.end_period(held))
            else:
                moment, heads, quality = held
                self._coverage.count(heads, moment.monotonic, quality)
                events += self._visit_events(self._visits.update(heads, moment.monotonic), moment)
        return events

    def _discard_held(self, moment: Moment) -> list[Event]:
        events = self._visit_events(self._visits.close("camera_lost"), moment)
        for held in self._take_held():
            if isinstance(held, Moment):
                events.append(self._coverage.end_period(held))
            else:
                self._coverage.mark_offline(held.moment.monotonic)
        return events

    def _end_if_silent(self, seconds: float, moment: Moment) -> list[Event]:
        """End the visits if frames have stopped. Those held count: they were not yet frozen."""
        if seconds <= self._last_frame + self._silence_seconds:
            return []
        return self._count_held() + self._visit_events(self._visits.close("camera_lost"), moment)

    def _should_publish(self, has_face: bool, seconds: float) -> bool:
        if has_face and self._publishing:
            if seconds < self._publishing.due:
                return False
            self._publishing.advance(seconds)
        publish, self._showed_faces = has_face or self._showed_faces, has_face
        return publish

    def _visit_events(self, parts: list[VisitPart], moment: Moment) -> list[Event]:
        events: list[Event] = []
        for part in parts:
            crop = self._crops.keep(part.track) if self._crops and part.end_reason else None
            events.append(VisitPartEnded(moment, part, crop))
        return events


def _without_landmarks(head: Head) -> Head:
    return replace(head, face=head.face and replace(head.face, landmarks={}))
