"""Works out when each run of a daemon truly began, to repair the times of a wrong clock."""

from barnsight.publish.schema import Stamped, Stats
from barnsight.recording.tables import TimeSource

_AGREEING_SECONDS = 5.0
_STEADY_SECONDS = 1.0

Run = tuple[str, str]
"""The device, and its run."""


class Clocks:
    def __init__(self, began: dict[Run, float]) -> None:
        self.began = began
        """In Unix time, for the runs where it is known."""
        self._guesses: dict[Run, tuple[float, float]] = {}

    def learn(self, message: Stamped, arrived: float) -> None:
        """`arrived` is by this computer's clock."""
        run, stamp = (message.device, message.run), message.time.timestamp()
        if message.clock_synced or abs(arrived - stamp) < _AGREEING_SECONDS:
            self.began[run] = stamp - message.uptime
        elif isinstance(message, Stats):
            # Two that arrive as far apart as they were sent have waited in no queue.
            guess, (earlier, uptime) = arrived - message.uptime, self._guesses.get(run, (0, 0))
            if (
                abs(guess - earlier) < _STEADY_SECONDS
                and message.uptime > uptime + _AGREEING_SECONDS
            ):
                self.began[run] = guess
            self._guesses[run] = (guess, message.uptime)

    def correction(self, message: Stamped) -> tuple[float, TimeSource]:
        """The seconds to add to its times."""
        began = self.began.get((message.device, message.run))
        if message.clock_synced or began is None:
            return 0, "device" if message.clock_synced else "unsure"
        shift = began + message.uptime - message.time.timestamp()
        return (shift, "repaired") if abs(shift) >= _AGREEING_SECONDS else (0, "device")
