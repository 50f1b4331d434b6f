"""The settings of events. The server's settings inherit them."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, SecretStr
from pydantic_settings import NoDecode

from ..errors import UserError
from ..sources.addresses import Address
from .event import Kind


def _url(*schemes: str) -> AfterValidator:
    def check(url: SecretStr) -> SecretStr:
        text = url.get_secret_value().strip()
        if text.partition("://")[0].lower() not in schemes:
            raise ValueError(f"must start with {' or '.join(f'{scheme}://' for scheme in schemes)}")
        try:
            Address.parse(text).host.encode("idna")
        except UserError, UnicodeError:
            raise ValueError("has no valid host and port") from None
        return SecretStr(text)

    return AfterValidator(check)


def _topic(text: str) -> str:
    if not re.fullmatch(r"([\w.-]+(/[\w.-]+)*)?", text):
        raise ValueError("must be letters, digits, '_', '.' or '-', with '/' between levels")
    return text


def _listed(value: Any) -> Any:
    return re.findall(r"[^\s,]+", value) if isinstance(value, str) else value


Kinds = Annotated[frozenset[Kind], NoDecode, BeforeValidator(_listed)]
Topic = Annotated[str, Field(max_length=200), AfterValidator(_topic)]


class WatchSettings(BaseModel):
    """What a worker needs to know. No secret is among it."""

    left_seconds: float = Field(default=15.0, ge=1, le=300)
    taken_seconds: float = Field(default=5.0, ge=1, le=300)
    pictures: bool = True
    lead_seconds: float = Field(default=4.0, ge=0, le=60)
    clip_seconds: float = Field(default=20.0, ge=1, le=300)

    def for_worker(self) -> WatchSettings:
        return WatchSettings(**{name: getattr(self, name) for name in WatchSettings.model_fields})


class EventSettings(WatchSettings):
    keep_days: float = Field(default=14.0, gt=0, le=36500)
    keep_gigabytes: float = Field(default=2.0, ge=0.001, le=1e6)
    keep_counts_days: float = Field(default=400.0, gt=0, le=36500)
    mqtt: Annotated[SecretStr, _url("mqtt", "mqtts")] | None = None
    mqtt_kinds: Kinds = frozenset(Kind)
    mqtt_pictures: bool = True
    mqtt_prefix: Annotated[Topic, Field(min_length=1)] = "ownflow"
    mqtt_discovery: Topic = "homeassistant"
    mqtt_ca: Annotated[Path, AfterValidator(Path.expanduser)] | None = None
    webhook: Annotated[SecretStr, _url("http", "https")] | None = None
    webhook_kinds: Kinds = frozenset(Kind)
    webhook_secret: SecretStr | None = None
