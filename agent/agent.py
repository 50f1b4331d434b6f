"""The learner's public face."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import partial, wraps
from typing import Any, Concatenate, Self

import numpy as np
import torch

from . import storage
from .checkpoint import Checkpoint, CheckpointError
from .fields import Fields
from .frames import Region, checked_frame, checked_regions, hidden, newly_ignored
from .gauges import Health
from .inference.moment import Moment
from .inference.observer import Observer
from .migrations import migrate
from .models.network import Network, Networks
from .runtime.devices import choose_device, engine_for, exclusive, pick_device
from .runtime.engines import Engine
from .teaching.clicks import By
from .teaching.teacher import Teacher
from .training.learner import Learner
from .tuning import Tuning

# The code that a step may record. A change to it takes effect in the next step.
_RECORDED = [
    f"{__package__}.{name}" for name in ("ops", "models", "tracking", "replay", "losses", "inference", "training")
]


def _on_device[**P, T](method: Callable[Concatenate["Agent", P], T]) -> Callable[Concatenate["Agent", P], T]:
    """For a method that uses the device, which another thread may want for a `Fields`."""

    @wraps(method)
    def locked(self: "Agent", /, *arguments: P.args, **options: P.kwargs) -> T:
        with exclusive(self.device):
            return method(self, *arguments, **options)

    return locked


class Agent:
    """Learns to see from one stream of frames. Use it from one thread at a time."""

    device: torch.device

    def __init__(
        self,
        device: str | torch.device = "auto",
        seed: int = 0,
        pretrained: bool = True,
        tuning: Tuning | None = None,
        *,
        plain: bool = False,
        network: Network | None = None,
        engine: Engine | None = None,
    ) -> None:
        """`pretrained=False` starts from random weights, as in the paper, and `network` takes the place of either.

        `plain` runs each step as ordinary PyTorch calls, and `engine` in a way of the caller's own.
        """
        self.device, self._notices = choose_device(device)
        self.tuning = tuning or Tuning()
        if network is None:
            network = Network(seed)
            if pretrained:
                network.load_start_weights()
        self._engine, rng = engine or engine_for(self.device, plain), np.random.default_rng(seed)
        with exclusive(self.device):
            self.network = network.to(self.device)
            self._observer = Observer(network, self._engine, rng.spawn(1)[0])
            networks = Networks.starting_from(network)
            self._teacher = Teacher(networks, rng)
            self._learner = Learner(networks, self._teacher, self._engine, rng)
        self._engine.watch(_RECORDED, networks)
        self._health = Health()
        self._ignored: tuple[Region, ...] = ()
        self._fields: Fields | None = None

    @_on_device
    def step(self, rgb: np.ndarray, learn: bool = True, time: float | None = None) -> Fields:
        """Every field of this H×W×3 uint8 frame, as computed before learning from it.

        `time` is in seconds on any clock. It lets forecasts allow for dropped and unevenly spaced frames.
        """
        frame = checked_frame(rgb)
        if time is not None and not math.isfinite(time):
            raise ValueError(f"expected a finite time in seconds, got {time!r}")
        if self._fields is not None and self._fields["frame"].shape != frame.shape:
            self.cut()
        self._fields = self._engine.run(partial(self._step, frame, learn, time))
        return self._fields

    def _step(self, frame: np.ndarray, learn: bool, time: float | None) -> Fields:
        learner, experience = self._learner, self._learner.experience
        beside = learner.tasks(self.tuning) if learn and experience else []
        observation = self._observer.observe(hidden(frame, self._ignored), time, self.tuning.transport, *beside)
        fields = Fields(frame, observation, self._teacher.rows(), self.labels, self._ignored)
        if self._fields is not None:
            fields.anticipate(self._fields)
        if not all(map(math.isfinite, fields.summary.values())):
            self.cut()
            raise FloatingPointError("the fields are not finite; restore the agent from a checkpoint")
        self._health.record(fields.summary)
        if learn:
            experience.offer(observation, fields.moment)
            if not beside:
                experience.catch_up()
                self._engine.share(learner.tasks(self.tuning))
            learner.commit()
        else:
            experience.catch_up()
            experience.tracker.reset()
        return fields

    def cut(self) -> None:
        """The next frame does not follow the last. What was learned stays."""
        self._observer.cut()

    @property
    def steps(self) -> int:
        """Frames learned from, over the agent's whole life."""
        return self._learner.steps

    @property
    def notices(self) -> list[str]:
        """Sentences for a status: why a GPU or a faster way is not used, and what a checkpoint had lost."""
        return [*self._notices, *self._engine.notices]

    @property
    def ignored(self) -> list[Region]:
        """Regions that the agent neither sees nor remembers, as (x0, y0, x1, y1) in fractions of the frame.

        A new one is also scrubbed from every frame that is already remembered.
        """
        return list(self._ignored)

    @ignored.setter
    def ignored(self, regions: Iterable[Sequence[float]]) -> None:
        if (checked := checked_regions(regions)) != self._ignored:
            if new := newly_ignored(checked, self._ignored):
                self._learner.experience.scrub(new)
                self._teacher.scrub(new)
            self._ignored = checked
            self.cut()

    @_on_device
    def gauges(self) -> dict[str, dict[str, float]]:
        """Each loss term, once a step has learned, and the measures of health."""
        skipped = float(self._learner.optimiser.state["skipped"])
        return {"losses": self._learner.losses(), "health": self._health.read() | {"skipped_steps": skipped}}

    @_on_device
    def teach(self, label: str, x: float, y: float, by: By = "look", moment: Moment | None = None) -> None:
        """Names the thing at a point of the last frame, or of an earlier one's `fields.moment`.

        The label "background" corrects a mistake.
        """
        latest = None if self._fields is None else self._fields.moment
        if (moment := moment or latest) is None:
            raise ValueError("there is no frame to click on yet; call step first")
        experience = self._learner.experience
        experience.catch_up()
        index, sample = self._teacher.click(label, x, y, by, moment, self._ignored)
        if index and by == "look":
            track = int(sample["tracks"][0]) or experience.tracker.adopt(sample["movers"][0] / 255, moment.colours())
            experience.name_track(track, index)
        else:
            experience.forget_names()
        self._teacher.refit(index)
        self._learner.schedule.attend()

    @_on_device
    def undo(self) -> None:
        """Takes back the last click."""
        self._teacher.undo()
        self._learner.experience.forget_names()

    @_on_device
    def forget(self, label: str) -> None:
        """Removes a label and its clicks. No other label is renumbered."""
        self._teacher.forget(label)
        self._learner.experience.forget_names()

    @property
    def labels(self) -> list[str | None]:
        """The names behind the `labels` field. None stands where a label was removed."""
        return list(self._teacher.labels)

    @property
    def clicks(self) -> list[dict[str, Any]]:
        return [{"label": c.label, "x": c.x, "y": c.y, "by": c.by} for c in self._teacher.clicks]

    @_on_device
    def checkpoint(self) -> Checkpoint:
        meta, given = {"tuning": asdict(self.tuning)}, {"ignored": [list(region) for region in self._ignored]}
        return storage.capture(self.network, self._learner, self._teacher, meta, given)

    @classmethod
    def restore(cls, checkpoint: Checkpoint, device: str | torch.device = "auto", *, plain: bool = False) -> Self:
        chosen, network = pick_device(device), Network()
        try:
            checkpoint = migrate(checkpoint)
            storage.load_weights(network, checkpoint)
            tuning = Tuning.from_stored(checkpoint.meta["tuning"])
            agent = cls(device, checkpoint.steps, tuning=tuning, plain=plain, network=network)
            agent.ignored = checkpoint.given.get("ignored", [])
            with exclusive(chosen):
                agent._notices += storage.load_experience(agent._learner, agent._teacher, checkpoint)
        except CheckpointError:
            raise
        except (LookupError, AttributeError, TypeError, ValueError, OverflowError) as error:
            raise CheckpointError(f"the checkpoint is damaged: {type(error).__name__}: {error}") from error
        return agent

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes everything, remembered pictures included, as one safetensors file."""
        self.checkpoint().write(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], device: str | torch.device = "auto", *, plain: bool = False) -> Self:
        return cls.restore(Checkpoint.read(path), device, plain=plain)
