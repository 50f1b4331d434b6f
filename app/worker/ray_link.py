"""A worker on a Ray cluster. Ray places the actor and restarts it; each restart is a new life of the link."""

import asyncio
import pickle
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import ActorUnavailableError, ActorUnschedulableError, RayError

from ..sources import Kind
from .actor import Run, WorkerActor
from .link import WorkerLost
from .messages import Cause, Message, Plan, Request

_Actor: Any = ray.remote(WorkerActor)
_OPTIONS = {"max_restarts": -1, "max_concurrency": 3, "enable_task_events": False}

_LOCAL = (Kind.WEBCAM, Kind.FILE, Kind.FOLDER)  # Only the server's machine is known to have them.
_RETRY_SECONDS = 0.25
_EXPLAIN_SECONDS = 3.0


class RayLink:
    def __init__(self, plan: Plan, *, cpu_share: float, gpu_share: float, run: Run) -> None:
        self._plan = plan
        self._cpu_share = cpu_share
        self._gpu_share = gpu_share
        self._run = run
        self._actor: Any = None
        self._gpus = 0.0

    async def open(self, waiting: Callable[[str], None]) -> None:
        self._life, self._died = uuid.uuid4().hex, False
        self._messages: deque[Message] = deque()
        self._requests: asyncio.Queue[Request] = asyncio.Queue()
        if self._actor is None:
            await asyncio.to_thread(self._create)
        claim = asyncio.create_task(self._claim())
        try:
            while not (await asyncio.wait([claim], timeout=_EXPLAIN_SECONDS))[0]:
                waiting(await asyncio.to_thread(self._explain))
            claim.result()
        finally:
            claim.cancel()
        self._delivery = asyncio.create_task(self._deliver())

    def send(self, request: Request) -> None:
        self._requests.put_nowait(request)

    async def receive(self) -> Message:
        try:
            while not self._messages:
                if self._delivery.done():
                    self._delivery.result()
                self._messages.extend(await self._actor.collect.remote(self._life))
        except RayError:
            self._died = True
            reason = "the worker's Ray actor, or its node, has died or is out of reach"
            raise WorkerLost(reason, Cause.OUTSIDE) from None
        return self._messages.popleft()

    async def end(self) -> None:
        self._delivery.cancel()
        await asyncio.gather(self._delivery, return_exceptions=True)
        if not self._died:  # Otherwise Ray is already restarting it; `_claim` makes sure.
            await asyncio.to_thread(ray.kill, self._actor, no_restart=False)

    async def close(self) -> None:
        actor, self._actor = self._actor, None
        if actor is not None:
            await asyncio.to_thread(ray.kill, actor)

    def _create(self) -> None:
        device = self._plan.device
        on_gpu = device.startswith("cuda") or (device == "auto" and ray.cluster_resources().get("GPU"))
        self._gpus = self._gpu_share if on_gpu else 0.0
        where: dict[str, Any] = {"scheduling_strategy": "SPREAD"}
        if self._plan.source.kind in _LOCAL:
            where = {"label_selector": {"ray.io/node-id": ray.get_runtime_context().get_node_id()}}
        self._actor = _Actor.options(num_cpus=self._cpu_share, num_gpus=self._gpus, **_OPTIONS, **where).remote()

    async def _claim(self) -> None:
        while True:
            try:
                with suppress(ActorUnavailableError):  # Ray is restarting it.
                    if await self._actor.claim.remote(self._life, self._run):
                        return
                    await asyncio.to_thread(ray.kill, self._actor, no_restart=False)
            except ActorUnschedulableError:  # Ray gives up on a named node that is too small; we wait.
                await asyncio.sleep(_EXPLAIN_SECONDS)
                await asyncio.to_thread(self._create)
            except RayError as error:
                await self.close()
                cause = str(error).strip().splitlines()[-1][:200]
                raise WorkerLost(f"Ray could not start the worker: {cause}") from None
            await asyncio.sleep(_RETRY_SECONDS)

    async def _deliver(self) -> None:
        """One call at a time, since an actor with threads would not keep their order."""
        while True:
            batch = [await self._requests.get()]
            batch += [self._requests.get_nowait() for _ in range(self._requests.qsize())]
            await (await asyncio.to_thread(self._post, batch))

    def _post(self, batch: list[Request]) -> Any:
        return self._actor.deliver.remote(self._life, pickle.dumps(batch))

    def _explain(self) -> str:
        free = ray.available_resources()
        where = "the server's own node, which has the source" if self._plan.source.kind in _LOCAL else "one node"
        return (
            f"waiting for Ray to start it: it needs {self._cpu_share:g} CPU and {self._gpus:g} GPU "
            f"on {where}, and the cluster has {free.get('CPU', 0):g} CPU and {free.get('GPU', 0):g} GPU free"
        )
