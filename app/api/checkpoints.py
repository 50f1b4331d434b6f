"""Downloading and replacing what a stream has learned."""

import asyncio
import io
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response

from ownflow.agent.checkpoint import Checkpoint, CheckpointError

from ..errors import UserError
from ..streams.status import Consequences, Status
from ..streams.stream import Stream
from ..worker.messages import Load, Snapshot
from .common import BINARY, Named, attachment, binary

router = APIRouter(prefix="/streams/{name}", tags=["checkpoints"])

Everything = Annotated[bool, Query(description="Include labels, remembered frames and the optimiser's state")]
DryRun = Annotated[bool, Query(description="Change nothing, and say what would be dropped")]
Pretrained = Annotated[bool | None, Query(description="False starts from random weights, as --from-scratch does")]

_STALL_SECONDS = 30.0  # An upload that has stalled must not keep the others waiting.


@router.get("/checkpoint", response_class=Response, responses={200: binary(BINARY)})
async def download(stream: Named, everything: Everything = False) -> Response:
    """A safetensors file for `Agent.load`. By default it holds the weights alone, and no picture."""
    checkpoint = await stream.ask(Snapshot(weights_only=not everything))
    headers = {"Content-Disposition": attachment(f"{stream.name}.safetensors")}
    return Response(await asyncio.to_thread(checkpoint.to_bytes), media_type=BINARY, headers=headers)


@router.put("/checkpoint", openapi_extra={"requestBody": {"required": True, **binary(BINARY)}})
async def upload(stream: Named, request: Request, dry_run: DryRun = False) -> Status | Consequences:
    """The file is checked and tried before it replaces anything. The old state is set aside."""
    async with request.app.state.uploading:  # The others wait unread, so that memory holds one file at most.
        checkpoint = await asyncio.to_thread(_parse, await _read(request))
        if isinstance(checkpoint, str):
            raise UserError(checkpoint)
        return await _replace(stream, Load(checkpoint, foreign=True), dry_run)


@router.post("/reset")
async def reset(stream: Named, pretrained: Pretrained = None, dry_run: DryRun = False) -> Status | Consequences:
    """Start learning again. The old state is set aside. The tuning and the ignored regions stay."""
    return await _replace(stream, stream.new_start(pretrained), dry_run)


@router.post("/revert")
async def revert(stream: Named) -> Status:
    """Go back to the state that the last reset, upload or revert set aside."""
    await stream.revert()
    return stream.status()


async def _replace(stream: Stream, load: Load, dry_run: bool) -> Status | Consequences:
    if dry_run:
        return await stream.consequences(load)
    await stream.replace(load)
    return stream.status()


async def _read(request: Request) -> io.BytesIO:
    body, chunks = io.BytesIO(), request.stream()
    try:
        while chunk := await asyncio.wait_for(anext(chunks), _STALL_SECONDS):
            body.write(chunk)
    except TimeoutError:
        raise HTTPException(408, f"no more of the file came for {_STALL_SECONDS:g} s") from None
    return body


def _parse(body: io.BytesIO) -> Checkpoint | str:
    """A complaint is returned, since an exception's traceback would keep the file in memory."""
    try:
        with body:
            return Checkpoint.from_bytes(body.getvalue())
    except CheckpointError as error:
        advice = "choose a whole .safetensors file that ownflow has saved"
        return f"this file cannot be loaded ({str(error).partition(': Error while')[0]}); {advice}"
