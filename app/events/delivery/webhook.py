"""Posts each announcement as JSON, signed as the Standard Webhooks specification says."""

import asyncio
import base64
import binascii
import hmac
import secrets
import ssl
import time
from functools import partial

import httpx

from ownflow.agent.checkpoint import write_atomically

from ...errors import UserError
from ...sources.addresses import Address
from ..event import Announcement
from ..settings import EventSettings
from ..storage.store import Store
from ..storage.writer import Writer
from .courier import Courier, Undelivered

_PATIENCE = 10.0
_ENCODED = "whsec_"


class Webhook(Courier):
    def __init__(self, settings: EventSettings, store: Store) -> None:
        assert settings.webhook
        self._address = Address.parse(settings.webhook.get_secret_value())
        # Many services keep their secret in the path, so only the host is ever shown.
        super().__init__("webhook", f"the webhook at {self._address.host}", store, settings.webhook_kinds)
        self._secret = _key(settings.webhook_secret.get_secret_value()) if settings.webhook_secret else None

    async def _connect(self) -> None:
        key = self._secret or await self._store.write(self._own_secret)
        authorities = await asyncio.to_thread(ssl.create_default_context)
        async with httpx.AsyncClient(verify=authorities, timeout=None) as client:
            await self._deliver(partial(self._post, client, key))

    async def _post(self, client: httpx.AsyncClient, key: bytes, announcement: Announcement) -> None:
        body, now = announcement.model_dump_json(), int(time.time())
        name = f"{announcement.id}-{announcement.phase}-{round(announcement.start * 1000)}"
        signature = base64.b64encode(hmac.digest(key, f"{name}.{now}.{body}".encode(), "sha256")).decode()
        headers = {
            "content-type": "application/json",
            "webhook-id": name,
            "webhook-timestamp": str(now),
            "webhook-signature": f"v1,{signature}",
        }
        try:
            async with (
                asyncio.timeout(_PATIENCE),
                client.stream("POST", self._address.url, content=body, headers=headers) as response,
            ):
                if not response.is_success:
                    raise Undelivered(f"it answered event {announcement.id} with status {response.status_code}")
        except TimeoutError:
            raise Undelivered(f"it did not answer within {_PATIENCE:g} s") from None
        except httpx.ConnectError as error:
            raise Undelivered(f"cannot connect ({error})") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:  # Its text may quote the address.
            raise Undelivered(f"the request failed with {type(error).__name__}") from None

    def _own_secret(self, writer: Writer) -> bytes:
        """Made at first use, and then kept."""
        path = self._store.folder / "webhook-secret"
        if not path.exists():
            write_atomically(path, _ENCODED.encode() + base64.b64encode(secrets.token_bytes(32)))
        try:
            return _key(path.read_text("ascii", "replace").strip())
        except UserError:
            raise Undelivered(f"{path} is damaged; delete it for a new secret") from None


def _key(secret: str) -> bytes:
    try:
        encoded = secret.removeprefix(_ENCODED)
        return secret.encode() if encoded == secret else base64.b64decode(f"{encoded}==")
    except binascii.Error, ValueError:
        raise UserError(f"a webhook_secret that starts with {_ENCODED} must go on in Base64") from None
