"""Faults that the user can mend. Each message names the thing and the fix."""


class BarnsightError(Exception):
    """A failure that the commands report in one sentence, without a traceback."""

    exit_status = 1


class SettingsError(BarnsightError):
    """Wrong settings or usage: trying again unchanged will not help."""

    exit_status = 2
