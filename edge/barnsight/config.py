"""The daemon's settings. docs/settings.md describes them."""

import ipaddress
import os
import re
import socket
import ssl
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import SplitResult, quote, urlsplit

import cv2
import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from barnsight.backends.choice import BackendChoice, PrecisionChoice
from barnsight.cameras.video import is_clip
from barnsight.observing.zones import outline_of
from barnsight.yaml_file import FilePath, Section, beside_file

MAX_CAMERAS = 64
DEFAULT_FPS = 5
_MOST_CORNERS = 64
_TLS_PORT = 8883
_STREAM_SCHEMES = ("rtsp", "rtsps", "http", "https")


def topic_level(name: str) -> str:
    if not 0 < len(name) <= 64 or not name.isprintable() or set(name) & set("/+#"):
        raise ValueError("cannot be part of a topic. Use 1 to 64 characters without /, + or #.")
    return name


def _host(name: str) -> str:
    if not re.fullmatch(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9a-fA-F]*(:[0-9a-fA-F.]*){2,}", name):
        raise ValueError(
            "is not a host name or address. Leave out mqtt://, any login and the port."
        )
    return name


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _fractions(given: Any) -> Any:
    try:
        corners = np.array(given, float)
    except (TypeError, ValueError):
        corners = np.empty(0)
    if corners.shape[1:] != (2,) or not 2 <= len(corners) <= _MOST_CORNERS:
        raise ValueError(f"needs 2 to {_MOST_CORNERS} corners, such as [[0, 0.5], [0.4, 1]].")
    if not ((corners >= 0) & (corners <= 1)).all():
        raise ValueError("has a corner outside the picture. Use fractions of it, from 0 to 1.")
    if not cv2.contourArea(outline_of(corners.tolist())):
        raise ValueError("has no area. Give two opposite corners, or all in order around it.")
    return given


def _secret_in(path: Path) -> SecretStr:
    try:
        return SecretStr(path.read_text("utf-8-sig").rstrip("\r\n"))
    except OSError as error:
        fix = "Check the path, and who may read it."
        raise ValueError(f"cannot be read at {path}: {error.strerror}. {fix}") from None
    except UnicodeError:
        raise ValueError(f"at {path} is not UTF-8 text. Save it again as UTF-8.") from None


def _credential_or_file(path: Path, info: ValidationInfo) -> Path:
    """systemd's `LoadCredential` hands the service a copy of a file that only root may read."""
    path = Path(re.sub(r"^\$\{?CREDENTIALS_DIRECTORY\}?/", "", str(path)))
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    if folder and os.path.isfile(folder / path):  # noqa: PTH113
        return folder / path
    return beside_file(path, info)


def _readable(path: Path) -> Path:
    _secret_in(path)
    return path


Name = Annotated[str, AfterValidator(topic_level)]
Host = Annotated[str, AfterValidator(_host)]
Port = Annotated[int, Field(ge=1, le=65535)]
Rate = Annotated[float, Field(gt=0, le=1000)]
Outline = Annotated[list[tuple[float, float]], BeforeValidator(_fractions)]
SecretFile = Annotated[Path, AfterValidator(_credential_or_file), AfterValidator(_readable)]


class Password(Section):
    password: SecretStr | None = None
    password_file: SecretFile | None = None

    @model_validator(mode="after")
    def _one_password(self) -> "Password":
        if self.password is not None and self.password_file:
            raise ValueError("has both password and password_file. Keep one.")
        return self

    def plain_password(self) -> str | None:
        secret = _secret_in(self.password_file) if self.password_file else self.password
        return None if secret is None else secret.get_secret_value()


class Login(Password):
    username: str | None = None

    @model_validator(mode="after")
    def _has_username(self) -> "Login":
        if (self.password is not None or self.password_file) and not self.username:
            raise ValueError("has a password but no username. Add one.")
        return self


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
        return not _is_loopback(self.host) and not self.encrypted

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
        given = _secret_in(self.url_file) if self.url_file else self.url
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
        if self.enabled and not _is_loopback(self.host) and self.plain_password() is None:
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
