"""The daemon's settings. docs/settings.md describes them."""

import os
import re
import socket
import ssl
from pathlib import Path
from typing import Literal
from urllib.parse import SplitResult, quote, urlsplit

from pydantic import (
    Field,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from barnsight.backends.choice import BackendChoice, PrecisionChoice
from barnsight.cameras.video import is_clip
from barnsight.config_values import (
    Host,
    Login,
    Name,
    Outline,
    Password,
    Port,
    Rate,
    SecretFile,
    is_loopback,
    secret_in,
)
from barnsight.yaml_file import FilePath, Section, beside_file

MAX_CAMERAS = 64
DEFAULT_FPS = 5
_TLS_PORT = 8883
_STREAM_SCHEMES = ("rtsp", "rtsps", "http", "https")


class MqttSettings(Login):
    host: Host = "127.0.0.1"
    port: Port = 1883
    version: Literal["auto", "5", "3.1.1"] = "auto"
    tls: bool | None = None
    ca_file: SecretFile | None = None
    cert_file: SecretFile | None = None
    key_file: SecretFile | None = None

    @model_validator(mode="after")
    def _usable_tls(self) -> "MqttSettings":
        if self.key_file and not self.cert_file:
            raise ValueError("has a key_file but no cert_file. Add it.")
        if self.ca_file or self.cert_file:
            if self.tls is False:
                raise ValueError("names certificates but has tls off. Remove one or the other.")
            self.tls_context()
        return self

    @property
    def encrypted(self) -> bool:
        implied = self.port == _TLS_PORT or bool(self.ca_file or self.cert_file)
        return implied if self.tls is None else self.tls

    @property
    def effective_port(self) -> int:
        return _TLS_PORT if self.encrypted and "port" not in self.model_fields_set else self.port

    @property
    def address(self) -> str:
        return f"{self.host}:{self.effective_port}"

    @property
    def exposed(self) -> bool:
        """Whether messages and the login cross a network in the clear."""
        return not is_loopback(self.host) and not self.encrypted

    def tls_context(self) -> ssl.SSLContext:
        """Always verifying. It reads the files afresh, so renewed certificates need no restart."""
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
        except OSError:
            raise ValueError("has a ca_file without a certificate. Use the PEM form.") from None
        try:
            if self.cert_file:
                context.load_cert_chain(self.cert_file, self.key_file, password="")
        except OSError:
            raise ValueError(
                "has a cert_file and key_file that are no pair. Use PEM, without a passphrase."
            ) from None
        return context


class Outlines(Section):
    zones: dict[Name, Outline] = Field(default_factory=dict)
    masks: dict[Name, Outline] = Field(default_factory=dict)


class ViewSettings(Outlines):
    fps: Rate = DEFAULT_FPS
    publish_fps: Rate | None = None


class CameraSettings(ViewSettings, Login):
    url: SecretStr | None = None
    url_file: SecretFile | None = None
    _source: str | Path

    @model_validator(mode="after")
    def _find_source(self, info: ValidationInfo) -> "CameraSettings":
        given = secret_in(self.url_file) if self.url_file else self.url
        if given is None or (self.url is not None and self.url_file):
            raise ValueError("needs either url or url_file. Give one of them.")
        url = given.get_secret_value().strip()
        self._source = self._with_login(url) if "://" in url else _local(url, info)
        return self

    @property
    def source(self) -> str | Path:
        """A file or device, or else a URL, which may hold a password and is never to be shown."""
        return self._source

    def _with_login(self, url: str) -> str:
        scheme, _, rest = url.partition("://")
        if scheme.lower() not in _STREAM_SCHEMES:
            raise ValueError("has an unknown kind of URL. Start it with rtsp:// or http(s)://.")
        try:
            parts = urlsplit(url)
            clear = parts.hostname and parts.port != 0
            clear = clear and not _login_spills(parts)
        except ValueError:
            clear = False
        if not clear:
            raise ValueError(
                "has a URL whose host or port is unclear. If it holds a password, "
                "move the login to username and password_file. Write any other @ as %40."
            )
        if self.username and parts.username:
            raise ValueError("has a login in its URL and a username too. Keep one.")
        if self.username:
            login = (quote(part or "", safe="") for part in (self.username, self.plain_password()))
            rest = f"{':'.join(login)}@{rest}"
        return f"{scheme.lower()}://{rest}"


def _login_spills(parts: SplitResult) -> bool:
    """A / ? or # in a password ends the host early, and leaves the @ behind it."""
    after_host = parts.path + parts.fragment + ("" if parts.path else parts.query)
    return ":" in parts.netloc and "@" in after_host


def _local(name: str, info: ValidationInfo) -> Path:
    path = beside_file(Path(name), info)
    # A USB camera may be plugged in later.
    if (os.access(path, os.R_OK) and path.is_file()) or not is_clip(path):
        return path
    # What is no file may be a mistyped URL, with a password in it.
    shown = path if re.fullmatch(r"[\w ./~()-]+", name) else "that place"
    raise ValueError(
        f"has no clip at {shown} that can be read. Check the path, or start a stream with rtsp://."
    )


class WebSettings(Password):
    enabled: bool = True
    host: Host = "127.0.0.1"
    port: Port = 8740
    allowed_hosts: tuple[Host, ...] = ()
    username: str | None = None

    @model_validator(mode="after")
    def _guarded(self) -> "WebSettings":
        if self.plain_password() == "" or (self.username and self.plain_password() is None):
            raise ValueError("has an empty password, or a username without one. Choose one.")
        if self.enabled and not is_loopback(self.host) and self.plain_password() is None:
            raise ValueError(
                f"would show the cameras to anyone who can reach {self.host}. "
                "Add a password_file, or set host to 127.0.0.1."
            )
        return self

    @property
    def url(self) -> str:
        host = socket.gethostname() if self.host in ("0.0.0.0", "::") else self.host
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}/"


class HomeAssistantSettings(Section):
    enabled: bool = True
    prefix: Name = "homeassistant"


class Settings(Section):
    device: Name = Field(default_factory=socket.gethostname, validate_default=True)
    mqtt: MqttSettings = MqttSettings()
    cameras: dict[Name, CameraSettings]
    backend: BackendChoice = BackendChoice.AUTO
    precision: PrecisionChoice = PrecisionChoice.AUTO
    model: FilePath | None = None
    state_dir: FilePath | None = None
    outbox_mb: float = Field(1000, ge=1, le=1_000_000)
    smoothing: bool = True
    hardware_decoding: bool = True
    crops_mb: float = Field(0, ge=0, le=1_000_000)
    web: WebSettings = WebSettings()
    home_assistant: HomeAssistantSettings = HomeAssistantSettings()

    @field_validator("cameras")
    @classmethod
    def _some_cameras(cls, cameras: dict[str, CameraSettings]) -> dict[str, CameraSettings]:
        if not 1 <= len(cameras) <= MAX_CAMERAS:
            raise ValueError(f"lists {len(cameras)} cameras. List 1 to {MAX_CAMERAS}.")
        return cameras


class RecorderSettings(Section):
    """A file with `mqtt` alone will do, and so will a daemon's."""

    passed_over = Settings.model_fields
    mqtt: MqttSettings = MqttSettings()


class ViewOfFootage(Outlines):
    passed_over = CameraSettings.model_fields


class FootageSettings(Section):
    """What `analyze` takes from a daemon's settings, for which it needs none of their secrets."""

    passed_over = Settings.model_fields
    device: Name = Field(default_factory=socket.gethostname)
    model: FilePath | None = None
    cameras: dict[Name, ViewOfFootage]
