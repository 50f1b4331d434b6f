"""The server's settings. The command line beats `OWNFLOW_*` variables, which beat the TOML file."""

import difflib
import ipaddress
import os
import re
import sys
import tomllib
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import platformdirs
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from . import limits
from .errors import BadValue, UserError, explain
from .events.settings import EventSettings
from .sources import Kind, Size, Sizing, SourceSpec, parse_source, split_name
from .worker.messages import Plan

_PATHS = ("state_dir", "models", "tls_cert", "tls_key", "mqtt_ca")
_NOT_IN_NAMES = '/\\<>="'
_JOINERS = "\u200c\u200d"  # Persian and Indic words need them.


def check_name(name: str) -> str:
    """The name in the one form that is stored and compared."""
    name = unicodedata.normalize("NFC", name)
    plain = all(sign in _JOINERS or sign.isprintable() or unicodedata.category(sign) == "Zs" for sign in name)
    if not plain or any(sign in name for sign in _NOT_IN_NAMES):
        problem = f"must be one line of text without any of {' '.join(_NOT_IN_NAMES)}"
    elif not name[:1].isalnum() or name[-1].isspace():
        problem = "must be text that starts with a letter or a digit, and does not end with a space"
    elif len(name) > limits.NAME_CHARACTERS or len(name.encode()) > 200:
        problem = f"must be at most {limits.NAME_CHARACTERS} characters long"
    elif os.fsdecode(name.encode(sys.getfilesystemencoding(), "replace")) != name:  # It names a folder.
        problem = "must be ASCII here, unless the server is started with PYTHONUTF8=1"
    else:
        return name
    raise BadValue(f"a stream's name {problem}", "name", problem)


def parse_size(text: object) -> Size:
    if not (match := re.fullmatch(r"\s*([0-9]{1,6})\s*[xX×]\s*([0-9]{1,6})\s*", str(text))):
        raise UserError(f"a size must be WIDTHxHEIGHT, such as 320x240, got {str(text)[:40]!r}")
    size = int(match[1]), int(match[2])
    Sizing(size)  # Refuses a side that is out of range.
    return size


def _token(token: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]{1,512}", value := token.get_secret_value().strip()):
        raise ValueError("must be 1 to 512 ASCII letters, digits or signs, with no space")
    return SecretStr(value)


def _host_name(name: str) -> str:
    if not re.fullmatch(r"[\w.-]+", name):
        raise ValueError("must be a host's name alone, such as cameras.example.org")
    return name


def _origin(origin: str) -> str:
    if not re.fullmatch(r"https?://(\[[0-9a-f:]+\]|[a-z0-9._-]+)(:[0-9]{1,5})?", origin := origin.lower().rstrip("/")):
        raise ValueError("must be a scheme, a host and perhaps a port, such as https://home.example.org:8123")
    return origin.removesuffix(":443" if origin.startswith("https") else ":80")


def _base_path(path: str) -> str:
    if not re.fullmatch(r"(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*", path := f"/{path.strip('/')}".rstrip("/")):
        raise ValueError("must be a path of letters, digits, '.', '_' or '-', such as /cameras")
    return path


def _words(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


Text = Annotated[str, AfterValidator(str.strip), Field(min_length=1)]
WorkingSize = Annotated[Size | None, NoDecode, BeforeValidator(lambda v: v if v is None else parse_size(v))]
Token = Annotated[SecretStr, AfterValidator(_token)]
Origins = Annotated[list[Annotated[Text, AfterValidator(_origin)]], NoDecode, BeforeValidator(_words)]
Rate = Annotated[float, Field(gt=0, le=1000)]
Place = Annotated[Path, AfterValidator(Path.expanduser)]


class StreamSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    source: str = Field(repr=False)
    user: str | None = Field(default=None, repr=False)
    password: str | None = Field(default=None, repr=False)
    certificate: Text | None = None
    size: WorkingSize = None
    device: Text | None = None
    fps: Rate | None = None


class Settings(BaseSettings, EventSettings):
    model_config = SettingsConfigDict(env_prefix="OWNFLOW_", env_nested_delimiter="__", env_ignore_empty=True)

    sources: Annotated[list[str], NoDecode, BeforeValidator(lambda v: v.split() if isinstance(v, str) else v)] = Field(
        [], repr=False
    )
    streams: dict[str, StreamSettings] | None = None
    host: Text = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    device: Text = "auto"
    size: WorkingSize = None
    threads: int | None = Field(None, ge=1, le=256)
    state_dir: Place = Field(default_factory=lambda: platformdirs.user_state_path("ownflow", appauthor=False))
    fresh: bool = False
    from_scratch: bool = False
    models: Place | None = None
    plain: bool = False
    rest: bool = True
    fps: Rate | None = None
    camera_certificate: Text | None = None
    plugins: Annotated[list[Text], NoDecode, BeforeValidator(_words)] = []
    token: Token | None = None
    view_token: Token | None = None
    allowed_hosts: Annotated[list[Annotated[Text, AfterValidator(_host_name)]], NoDecode, BeforeValidator(_words)] = []
    allowed_origins: Origins = []
    allowed_frames: Origins = []
    base_path: Annotated[str, AfterValidator(_base_path)] = ""
    tls_cert: Place | None = None
    tls_key: Place | None = None
    ray: Text | None = None
    cpu_share: float = Field(1.0, ge=0.001, le=256)
    gpu_share: float = Field(0.25, ge=0.001, le=1)
    max_streams: int = Field(16, ge=1)
    max_clients: int = Field(256, ge=1)
    patience: float = Field(60.0, ge=1, allow_inf_nan=False)
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(lambda v: str(v).lower())] = (
        "info"
    )

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.tls_key and not self.tls_cert:
            raise ValueError("tls_key needs tls_cert")
        if self.token and self.token == self.view_token:
            raise ValueError("token and view_token must differ")
        if self.cpu_share > 1 and not self.cpu_share.is_integer():
            raise ValueError(f"a cpu_share above 1 must be a whole number, got {self.cpu_share}")
        if self.ray and self.threads is None:
            self.threads = max(int(self.cpu_share), 1)
        return self

    @property
    def loopback_only(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def demo_by_default(self) -> bool:
        return not self.sources and self.streams is None

    def plans(self) -> list[Plan]:
        """The configured streams. With none, and no `streams` table at all, the demo."""
        entries = [(name, entry) for name, entry in (self.streams or {}).items()]
        arguments = ["demo"] if self.demo_by_default else self.sources
        listed = [(name, StreamSettings(source=source)) for name, source in map(split_name, arguments)]
        plans = [self._plan(name, entry) for name, entry in (*entries, *listed)]
        for name, count in Counter(plan.name.casefold() for plan in plans).items():
            if count > 1:
                raise UserError(f"{count} streams are called {name!r}; name each one, as in NAME=SOURCE")
        if len(plans) > self.max_streams:
            raise UserError(f"max_streams is {self.max_streams}, but there are {len(plans)} streams; raise it")
        return plans

    def plan(self, name: str, source: SourceSpec) -> Plan:
        """With the settings that all streams share."""
        if self.camera_certificate and not source.certificate and source.kind is Kind.NETWORK:
            source = parse_source(source.location, certificate=self.camera_certificate)
        models = self.models and self.models.absolute()  # A Ray actor has another working folder.
        return Plan(name, source, self.size, self.device, self.plain, self.fps, tuple(self.plugins), self.rest, models)

    def _plan(self, name: str | None, entry: StreamSettings) -> Plan:
        source = parse_source(entry.source, user=entry.user, password=entry.password, certificate=entry.certificate)
        plan = self.plan(check_name(source.default_name if name is None else name), source)
        return replace(
            plan, size=entry.size or plan.size, device=entry.device or plan.device, fps=entry.fps or plan.fps
        )


def load_settings(options: Mapping[str, Any], config: Path | None) -> Settings:
    """`options` holds what was given on the command line, and nothing else."""
    from_file = _read(config) if config else {}

    class Layered(Settings):
        @classmethod
        def settings_customise_sources(
            cls, settings_cls: type[BaseSettings], *_: Any, **layers: Any
        ) -> tuple[PydanticBaseSettingsSource, ...]:
            return (
                layers["init_settings"],
                layers["env_settings"],
                InitSettingsSource(settings_cls, from_file),
            )

    try:
        return Layered(**options)
    except ValidationError as error:
        raise UserError(f"bad setting: {explain(error.errors())}") from None
    except SettingsError as error:
        raise UserError(f"bad OWNFLOW_* variable: {error}") from None


def read_toml(config: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(text := config.read_text("utf-8-sig"))
    except OSError as error:
        raise UserError(f"cannot read the config file {config}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{config} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{config} is not valid TOML: {error}{_culprit(text, error)}") from None
    return {key.replace("-", "_"): value for key, value in table.items()}


def _read(config: Path) -> dict[str, Any]:
    table = read_toml(config)
    for key in table.keys() - Settings.model_fields.keys():
        close = difflib.get_close_matches(key.lower(), Settings.model_fields, 1)
        raise UserError(f"{config}: there is no setting {key!r}" + "".join(f"; is it {c!r}?" for c in close))
    _anchor(table, config.parent)
    return table


def _culprit(text: str, error: tomllib.TOMLDecodeError) -> str:
    """A no-break space or a curly quote from a web page looks just like the right character."""
    place = re.search(r"line (\d+), column (\d+)", str(error))
    found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    if found == "`":
        return "; remove the lines of ``` that came with the copied text"
    if "\\" in str(error) or "hex value" in str(error):
        return "; put text that has a backslash, such as a Windows path, between 'single quotes'"
    return "" if found.isascii() else f"; retype the {unicodedata.name(found, 'character').lower()} there"


def _anchor(table: dict[str, Any], folder: Path) -> None:
    """Paths in the file count from the file's folder, wherever the server is started."""
    for key in _PATHS:
        if isinstance(path := table.get(key), str):
            if not path.strip() or min(path) < " ":  # Between double quotes, the \t of a Windows path is a tab.
                raise UserError(f"bad setting: {key}: must be a path, in 'single quotes' if it has a backslash")
            table[key] = folder / Path(path).expanduser()
    if "camera_certificate" in table:
        table["camera_certificate"] = _anchored_file(table["camera_certificate"], folder)
    if isinstance(table.get("plugins"), list):
        table["plugins"] = [_anchored_file(plugin, folder) for plugin in table["plugins"]]
    streams = table.get("streams")
    for entry in streams.values() if isinstance(streams, dict) else ():
        if isinstance(entry, dict) and isinstance(entry.get("source"), str):
            entry["source"] = _anchored_source(entry["source"], folder)
            entry["certificate"] = _anchored_file(entry.get("certificate"), folder)
    if isinstance(table.get("sources"), list):
        named = (split_name(str(argument)) for argument in table["sources"])
        table["sources"] = [(f"{n}=" if n else "") + _anchored_source(source, folder) for n, source in named]


def _anchored_file(value: object, folder: Path) -> object:
    """For a setting that may name a file, or be something else."""
    found = isinstance(value, str) and (folder / value).is_file()
    return str(folder / str(value)) if found else value


def _anchored_source(source: str, folder: Path) -> str:
    try:
        parse_source(source, allow_files=False)
    except UserError:
        return str(folder / source) if os.path.lexists(folder / source) else source
    return source
