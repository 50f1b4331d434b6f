"""Downloading and replacing what a stream has learned."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from ownflow.agent.checkpoint import Checkpoint, CheckpointError

from ..errors import UserError
from ..streams.status import Status
from ..worker.messages import Snapshot
from .common import BINARY, Named, binary

router = APIRouter(prefix="/streams/{name}/checkpoint", tags=["checkpoints"])

Everything = Annotated[bool, Query(description="Include labels, remembered frames and the optimiser's state")]


@router.get("", response_class=Response, responses={200: binary(BINARY)})
async def download(stream: Named, everything: Everything = False) -> Response:
    """A safetensors file for `Agent.load`. By default it holds the weights alone, and no picture."""
    checkpoint = await stream.ask(Snapshot(weights_only=not everything))
    headers = {"Content-Disposition": f'attachment; filename="{stream.name}.safetensors"'}
    return Response(await asyncio.to_thread(checkpoint.to_bytes), media_type=BINARY, headers=headers)


@router.put("", openapi_extra={"requestBody": {"required": True, **binary(BINARY)}})
async def upload(stream: Named, request: Request) -> Status:
    """The file is checked and tried before it replaces anything. The old state is set aside."""
    try:
        checkpoint = await asyncio.to_thread(Checkpoint.from_bytes, await request.body())
    except CheckpointError as error:
        raise UserError(str(error)) from None
    await stream.replace(checkpoint)
    return stream.status()
