"""`barnsight record`: subscribes to every device, and acknowledges only what is safe on disk."""

import gc
import logging
import signal
import time
from contextlib import closing

from paho.mqtt.client import MQTTMessage
from pydantic import ValidationError

from barnsight.messages.base import Durable
from barnsight.messages.device import Stats
from barnsight.messages.factory import DURABLE
from barnsight.messages.sent import Sent
from barnsight.mqtt.broker_error import BrokerError
from barnsight.mqtt.session import Session
from barnsight.settings.mqtt import MqttSettings
from barnsight.system.pace import Pace
from barnsight.system.quiet_log import QuietLog
from barnsight.system.wakeup import Wakeup
from barnsight_research.recording.writer import Recording

log = logging.getLogger(__name__)

_SENT_TOPICS = "barnsight/+/sent"
_RETRY_SECONDS, _RESUBSCRIBE_SECONDS, _PROGRESS_SECONDS = 2.0, 60.0, 600.0
_MAX_PAYLOAD_BYTES = 2**20
# A `sent` message can overtake what it counts, so it waits until none of that has come for a while.
_CATCH_UP_SECONDS = 2.0


class _PendingSent:
    """A device's `sent` message, on hold until the recorder has caught up with it."""

    def __init__(self, sent: Sent) -> None:
        self.sent, self.due = sent, time.monotonic() + _CATCH_UP_SECONDS
        self._last_seqs = {(m.run, m.camera, kind): m.seq for kind, m in sent.last_messages()}

    def note_arrival(self, message: Durable) -> None:
        if message.seq <= self._last_seqs.get((message.run, message.camera, message.kind), 0):
            self.due = time.monotonic() + _CATCH_UP_SECONDS


class Recorder:
    def __init__(self, mqtt: MqttSettings, recording: Recording) -> None:
        self._mqtt, self._recording = mqtt, recording
        self._pending: dict[str, _PendingSent] = {}
        self._wakeup, self._stopping, self._log = Wakeup(), False, QuietLog(log)
        self._progress = Pace(1 / _PROGRESS_SECONDS, time.monotonic() + _PROGRESS_SECONDS)

    def run(self) -> None:
        """Record until SIGTERM or SIGINT, and reconnect whenever the broker is lost."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._stop)
        gc.freeze()  # or each batch of messages has the collector walk all that was imported
        client_id = self._recording.client_id(time.time())
        while not self._stopping:
            try:
                with closing(Session.open(self._mqtt, client_id, persistent=True)) as session:
                    self._serve(session)
                    session.leave()
            except BrokerError as error:
                self._log.log(logging.WARNING, f"The broker at {self._mqtt.address} {error}.")
                self._wakeup.wait(_RETRY_SECONDS)
        self._recording.commit(time.time(), stopping=True)
        self._recording.log_progress()

    def _stop(self, *_: object) -> None:
        self._stopping = True
        self._wakeup.set()

    def _serve(self, session: Session) -> None:
        session.subscribe(*(f"barnsight/+/+/{kind}" for kind in DURABLE), qos=1)
        # The broker is to queue neither of these. Only a live `stats` tells how far off a device's
        # clock is, and the latest `sent` comes with each subscription.
        session.subscribe("barnsight/+/stats", _SENT_TOPICS, qos=0)
        self._pending.clear()
        resubscribe = Pace(1 / _RESUBSCRIBE_SECONDS, time.monotonic() + _RESUBSCRIBE_SECONDS)
        self._log.log(logging.INFO, f"Recording from the broker at {self._mqtt.address}.")
        while not self._stopping:
            if time.monotonic() >= resubscribe.due:  # a broker with a full queue drops `sent` too
                resubscribe.advance(time.monotonic())
                session.subscribe(_SENT_TOPICS, again=True)
            messages = session.collect(self._wakeup)
            for message in messages:
                self._handle_message(message)
            for device, pending in self._pending.copy().items():
                if time.monotonic() >= pending.due:
                    self._recording.note_sent(self._pending.pop(device).sent)
            self._recording.commit(time.time())
            for message in messages:
                session.acknowledge(message)
            if session.refused_subscriptions():
                raise BrokerError("refuses the subscription. Let this login read barnsight/#")
            if time.monotonic() >= self._progress.due:
                self._progress.advance(time.monotonic())
                self._recording.log_progress()

    def _handle_message(self, message: MQTTMessage) -> None:
        try:
            self._read(message.topic, bytes(message.payload))
        except ValueError as error:
            cause = "it does not fit the schema" if isinstance(error, ValidationError) else error
            self._log.log(logging.WARNING, f"Passing over a message on {message.topic!r}: {cause}.")

    def _read(self, topic: str, payload: bytes) -> None:
        """Hand one message to the recording. Raise ValueError if it is invalid."""
        _, *source, kind = topic.split("/")
        if len(payload) > _MAX_PAYLOAD_BYTES:
            raise ValueError("it is too large")
        if kind in DURABLE:
            durable = DURABLE[kind].model_validate_json(payload)
            _check_source(source, durable.device, durable.camera)
            self._recording.add(durable, time.time())
            if pending := self._pending.get(durable.device):
                pending.note_arrival(durable)
        elif kind == "stats":
            stats = Stats.model_validate_json(payload)
            _check_source(source, stats.device)
            self._recording.note_clock(stats, time.time())
        elif payload:  # an empty one only clears the topic
            sent = Sent.model_validate_json(payload)
            for run in sent.runs:
                _check_source(source, run.device)
            self._pending[source[0]] = _PendingSent(sent)


def _check_source(topic_levels: list[str], *names: str) -> None:
    """Raise unless a message names its topic's device and camera: an ACL guards only topics."""
    if topic_levels != list(names):
        raise ValueError("it names another device or camera")
