"""A run's settings. The command line beats `OWNFLOW_*` variables, which beat the config file."""

import difflib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PlainSerializer, ValidationError

from ..config import Settings, Text, WorkingSize, read_toml
from ..errors import UserError, explain
from ..events.settings import WatchSettings
from ..events.zones import Zones, parse_zones
from .clicks import Click

FORMAT = 1  # Of the results. It rises when a program that reads them would have to change.

_STARTS = ("checkpoint", "fresh", "from_scratch")
_ENDLESS = 10**12  # Frames.


def _frames(text: object) -> range:
    match = re.fullmatch(r"([0-9]{0,11}):([0-9]{0,11})", str(text).strip())
    if not match or not (frames := range(int(match[1] or 0), int(match[2] or _ENDLESS))):
        form = "A:B with A below B, such as 100:200, 100: or :200"
        raise UserError(f"--frames must be {form}, got {str(text)[:40]!r}")
    return frames


def _frames_text(frames: range) -> str:
    return f"{frames.start}:{'' if frames.stop == _ENDLESS else frames.stop}"


def _names(value: object) -> object:
    return [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value


def _numbers(value: object) -> object:
    return value.split(",") if isinstance(value, str) else value


Place = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Frames = Annotated[range, BeforeValidator(_frames), PlainSerializer(_frames_text)]
GivenClick = Annotated[Click, BeforeValidator(lambda v: Click.parse(str(v))), PlainSerializer(lambda c: c.text)]
Region = Annotated[tuple[float, float, float, float], BeforeValidator(_numbers)]


class RunSettings(WatchSettings):
    """As JSON, it reads back to itself."""

    model_config = ConfigDict(extra="forbid", frozen=True, arbitrary_types_allowed=True, hide_input_in_errors=True)

    videos: list[str] = Field(default=[])
    fields: Annotated[list[str] | None, BeforeValidator(_names)] = None
    frames: Frames = range(_ENDLESS)
    clicks: list[GivenClick] = Field(default=[])
    zones: Zones = Field(default=[])
    ignore: list[Region] = Field(default=[])
    size: Annotated[WorkingSize, PlainSerializer(lambda size: size and f"{size[0]}x{size[1]}")] = None
    checkpoint: Place | None = None
    fresh: bool = False
    from_scratch: bool = False
    learn: bool = True
    seed: int = Field(default=0, ge=0, lt=2**32)
    tuning: dict[str, Any] = Field(default={})
    plugins: list[Text] = Field(default=[])
    device: Text = "auto"
    threads: int | None = Field(default=None, ge=1, le=256)
    plain: bool = False
    models: Place | None = None


def load_run_settings(options: Mapping[str, Any], config: Path | None = None) -> RunSettings:
    """`options` holds what was given on the command line, in its forms, and nothing else."""
    table, options = _read(config) if config else {}, dict(options)
    if options.keys() & _STARTS:
        table = {key: value for key, value in table.items() if key not in _STARTS}
    if "zones" in options:
        options["zones"] = parse_zones(options["zones"])
    try:
        options["tuning"] = _tuned(RunSettings(**table).tuning, options.get("tuning", []))
        settings = RunSettings(**table | options)
    except ValidationError as error:
        raise UserError(f"bad setting: {explain(error.errors())}") from None
    if not settings.videos:
        raise UserError("name at least one video file or folder of images")
    if settings.checkpoint and (settings.fresh or settings.from_scratch):
        raise UserError(f"give either --{'fresh' if settings.fresh else 'from-scratch'} or --checkpoint, not both")
    return settings


def _tuned(tuning: Mapping[str, Any], arguments: list[str]) -> dict[str, Any]:
    """With each `NAME=VALUE` and `weights.TERM=VALUE` of `--tune`. The agent checks names and values."""
    tuning = dict(tuning)
    for argument in arguments:
        name, equals, text = (part.strip() for part in argument.partition("="))
        if not equals:
            raise UserError(f"a --tune must be NAME=VALUE, such as learning_rate=0.002, got {argument[:80]!r}")
        try:
            value: object = float(text)
        except ValueError:
            value = text
        if (term := name.removeprefix("weights.")) == name:
            tuning[name.replace("-", "_")] = value
        elif isinstance(weights := tuning.get("weights", {}), dict):
            tuning["weights"] = weights | {term: value}
    return tuning


def _read(config: Path) -> dict[str, Any]:
    """What only `serve` knows is passed over, so that its file can be given too."""
    table = _read_record(config) if config.suffix.lower() == ".json" else read_toml(config)
    for key in table.keys() - RunSettings.model_fields.keys() - Settings.model_fields.keys():
        close = difflib.get_close_matches(key.lower(), RunSettings.model_fields, 1)
        raise UserError(f"{config}: a run has no setting {key!r}" + "".join(f"; is it {c!r}?" for c in close))
    table = {key: value for key, value in table.items() if key in RunSettings.model_fields}

    def anchored(path: object) -> object:
        return str(config.parent / Path(path).expanduser()) if isinstance(path, str) and "://" not in path else path

    for key in table.keys() & {"checkpoint", "models"}:
        table[key] = anchored(table[key])
    for key in table.keys() & {"videos", "plugins"}:
        if isinstance(table[key], list):
            table[key] = [anchored(v) if key == "videos" or str(v).endswith(".py") else v for v in table[key]]
    return table


def _read_record(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
        version, settings = int(record["format"]), dict(record["settings"])
    except OSError as error:
        raise UserError(f"cannot read the config file {path}: {error.strerror}") from None
    except ValueError, LookupError, TypeError, OverflowError, RecursionError:
        raise UserError(f"{path} is not the run.json of an earlier run; other config files are TOML") from None
    if version > FORMAT:
        raise UserError(f"{path} has format {version}, and this release reads up to {FORMAT}: upgrade ownflow")
    return settings
