"""The connection to the broker. Publishing never blocks its caller."""

import logging
import socket
import threading
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from barnsight.config import MqttSettings
from barnsight.publish.backlog import Backlog
from barnsight.repeats import QuietLog

log = logging.getLogger(__name__)

ONLINE, OFFLINE = "online", "offline"

_KEEPALIVE_SECONDS = 15
_IN_FLIGHT = 20
_FLUSH_SECONDS = 3.0


class Publisher:
    """Publishes under `barnsight/<device>/`."""

    def __init__(self, settings: MqttSettings, device: str) -> None:
        self._settings, self._prefix = settings, f"barnsight/{device}/"
        self._changed = threading.Condition()
        self._backlog = Backlog()
        self._in_flight: list[tuple[str, str]] = []
        self._confirmed: set[int] = set()
        self._retained = {"status": ONLINE}
        self._retaining = threading.Lock()
        self._connected = self._closed = False
        self._refused = False
        self._log, self._broker = QuietLog(log), f"broker at {settings.host}:{settings.port}"

        self._client = client = Client(CallbackAPIVersion.VERSION2, f"barnsight-{device}")
        if settings.username:
            client.username_pw_set(settings.username, settings.plain_password())
        client.will_set(self._prefix + "status", OFFLINE, qos=1, retain=True)
        client.reconnect_delay_set(1, 10)
        client.on_socket_open = _send_at_once
        client.on_connect = self._on_connect
        client.on_connect_fail = lambda *_: self._lost("cannot be reached. Check that it runs")
        client.on_disconnect = self._on_disconnect
        client.on_publish = self._on_publish

    def start(self) -> None:
        self._client.connect_async(self._settings.host, self._settings.port, _KEEPALIVE_SECONDS)
        self._client.loop_start()
        threading.Thread(target=self._send_backlog, name="publisher", daemon=True).start()

    def retain(self, topic: str, payload: str) -> None:
        """Set a state. It is sent again at each connection, so it needs no queue and no QoS."""
        with self._retaining:
            if not self._closed:
                self._retained[topic] = payload
                if self._connected:
                    self._client.publish(self._prefix + topic, payload, retain=True)

    def send(self, topic: str, payload: str) -> None:
        """Deliver at least once and in order, also if the broker is away for a while."""
        with self._changed:
            self._backlog.add(self._prefix + topic, payload)
            self._changed.notify_all()

    def close(self) -> None:
        """Flush for a moment, say `offline`, and leave."""
        with self._changed:
            self._changed.wait_for(lambda: not self._unsent(), _FLUSH_SECONDS)
            if unsent := self._unsent():
                log.warning("Stopping with %d messages that the broker has not taken.", unsent)
        self.retain("status", OFFLINE)
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._client.disconnect()
        # paho's thread may be stuck in a name lookup, which must not hold up the stop.
        stopper = threading.Thread(target=self._client.loop_stop, daemon=True)
        stopper.start()
        stopper.join(1.0)

    def _unsent(self) -> int:
        return len(self._backlog) + len(self._in_flight)

    def _send_backlog(self) -> None:
        """A batch waits for the one before: paho would let it overtake after a reconnection."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or (self._connected and self._backlog))
                if self._closed:
                    return
                self._in_flight = self._backlog.take(_IN_FLIGHT)
                self._confirmed.clear()
            # Outside the lock, since paho calls back while holding its own.
            sent = {self._client.publish(*message, qos=1).mid for message in self._in_flight}
            with self._changed:
                while not self._closed and not sent <= self._confirmed:
                    self._changed.wait()
                self._in_flight = []
                self._changed.notify_all()

    def _on_connect(self, client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        self._refused = reason.is_failure
        if self._refused:
            self._lost(f"refused the connection ({reason}). Check mqtt.username and its password")
            return
        self._log.say(logging.INFO, f"Connected to the {self._broker}.")
        with self._retaining:
            self._connected = True
            for topic, payload in self._retained.items():
                client.publish(self._prefix + topic, payload, retain=True)
        with self._changed:
            self._changed.notify_all()

    def _on_disconnect(self, *_: Any) -> None:
        if self._connected:
            self._lost("dropped the connection. If that repeats, two devices may share one name")
        elif not self._refused:
            self._lost("does not answer in MQTT. Check mqtt.port")

    def _on_publish(self, _: Client, __: Any, mid: int, *___: Any) -> None:
        with self._changed:
            self._confirmed.add(mid)
            self._changed.notify_all()

    def _lost(self, fault: str) -> None:
        self._connected = False
        if not self._closed:
            self._log.say(logging.WARNING, f"The {self._broker} {fault}.")


def _send_at_once(_: Client, __: Any, connection: Any) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
