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
from .inference.witness import Frame, Witness
from .migrations import migrate
from .models.network import Network, Networks
from .models.trunk import PretrainedTrunk, load_trunk
from .pretrained import Folder, ModelMissing
from .runtime.devices import choose_device, engine_for, exclusive, pick_device
from .runtime.engines import Engine
from .teaching.asking import Answerer, Asker
from .teaching.clicks import Box, By, Click, Extent, Point, Prompt, checked_prompt, checked_way
from .teaching.eyes import Eyes
from .teaching.lessons import Lessons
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
        models: Folder = None,
        live: bool = False,
        click_model: Answerer | None = None,
        network: Network | None = None,
        engine: Engine | None = None,
    ) -> None:
        """`pretrained=False` starts from random weights and uses no pretrained model, as in the paper.

        `models` is a folder of those models, in place of their hub. With `live`, no step waits for the click model,
        so results depend on timing. `click_model` answers in its place, from another process, say.
        `network` takes the place of the first weights. `plain` runs each step as ordinary PyTorch calls, and `engine`
        in a way of the caller's own.
        """
        self.device, self._notices = choose_device(device)
        self.tuning, self._pretrained = tuning or Tuning(), pretrained
        if network is None:
            network = Network(seed)
            if pretrained:
                network.load_start_weights()
        self._engine, rng = engine or engine_for(self.device, plain), np.random.default_rng(seed)
        self._witness, self._asker = Witness(), Asker(click_model, models, self.device, usable=pretrained)
        with exclusive(self.device):
            self.network, self.trunk = network.to(self.device), self._find_trunk(models) if pretrained else None
            self._observer = Observer(network, self.trunk, self._engine, rng.spawn(1)[0])
            networks = Networks.starting_from(network)
            self._teacher = Teacher(networks, Eyes(network, self.trunk, self._engine), rng)
            self._lessons = Lessons(self._teacher, self._witness.tracker, self._asker, live=live)
            self._learner = Learner(networks, self._teacher, self._engine, rng)
        self._engine.watch(_RECORDED, networks)
        self._health = Health()
        self._fields: Fields | None = None

    def _find_trunk(self, models: Folder) -> PretrainedTrunk | None:
        try:
            return load_trunk(models).to(self.device)
        except ModelMissing as error:
            self._notices.append(f"Things are harder to tell apart, since {error}.")
            return None

    @_on_device
    def step(self, rgb: np.ndarray, learn: bool = True, time: float | None = None, *, skipped: int = 0) -> Fields:
        """Every field of this H×W×3 uint8 frame, as computed before learning from it.

        `time` is in seconds on any clock. It lets forecasts allow for dropped and unevenly spaced frames, and
        without it frames are taken to come 30 a second. `skipped` frames before this one showed nothing new.
        """
        frame = checked_frame(rgb)
        if time is not None and not math.isfinite(time):
            raise ValueError(f"expected a finite time in seconds, got {time!r}")
        if self._fields is not None and self._fields["frame"].shape != frame.shape:
            self.cut()
        self._fields = self._engine.run(partial(self._step, frame, learn, time, skipped))
        return self._fields

    def _step(self, rgb: np.ndarray, learn: bool, time: float | None, skipped: int) -> Fields:
        learner, experience, last, ignored = (
            self._learner,
            self._learner.experience,
            self._fields,
            self._lessons.ignored,
        )
        self._take_answers()
        beside, visible = learner.tasks(self.tuning) if learn and experience else [], hidden(rgb, ignored)
        observation = self._observer.observe(visible, time, skipped, *beside)
        fields = Fields(
            rgb, observation, Moment(visible, observation.digest.thumbnail, observation.digest.travel, ignored)
        )
        if last is not None:
            fields.anticipate(last)
        if not all(map(math.isfinite, fields.summary.values())):
            self.cut()
            raise FloatingPointError("the fields are not finite; restore the agent from a checkpoint")
        frame = Frame(observation, fields.moment, fields["flow"], 0)
        if last is not None and frame.stutters:
            fields.moment = last.moment
            fields = fields.knowing(self._lessons.name(), last.verdict, last.handling._replace(causes=()))
        else:
            frame = frame._replace(seconds=self._witness.seconds_until(time))
            if not frame.follows:
                self._witness.cut()
                self._lessons.cut()
            held = self._lessons.advance(frame)
            tracking, verdict, handling = self._witness.see(frame, held, learn, self.tuning.transport)
            fields = fields.knowing(self._lessons.name(tracking), verdict, handling)
        self._health.record(fields.summary, fields.verdict.score)
        if learn:
            experience.offer(frame, fields.named, fields.handling.causes)
            if not beside:
                experience.catch_up()
                self._engine.share(learner.tasks(self.tuning))
            learner.commit()
        else:
            experience.catch_up()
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
        """Sentences for a status: why a GPU, a faster way or a model is not used, and what a checkpoint had lost."""
        return [*self._notices, *self._engine.notices, *filter(None, [self._asker.trouble])]

    @property
    def ignored(self) -> list[Region]:
        """Regions that the agent neither sees nor remembers, as (x0, y0, x1, y1) in fractions of the frame.

        A new one is also scrubbed from every frame that is already remembered.
        """
        return list(self._lessons.ignored)

    @ignored.setter
    def ignored(self, regions: Iterable[Sequence[float]]) -> None:
        if (checked := checked_regions(regions)) != self._lessons.ignored:
            if new := newly_ignored(checked, self._lessons.ignored):
                with exclusive(self.device):
                    self._learner.experience.scrub(new)
                    self._lessons.scrub(new)
            self._lessons.ignored = checked
            self.cut()

    @property
    def accepted(self) -> list[Any]:
        """The `signature` of each oddity whose like is not to be reported."""
        return self._witness.usual.accepted

    @accepted.setter
    def accepted(self, signatures: Sequence[Any]) -> None:
        self._witness.usual.accepted = signatures

    @property
    def next_id(self) -> int:
        """The id that the next thing gets. It can be raised, to stay clear of ids that an earlier agent gave out."""
        return self._witness.tracker.next_id

    @next_id.setter
    def next_id(self, least: int) -> None:
        if not 0 <= least < 2**31:
            raise ValueError(f"expected an id below 2³¹, got {least!r:.40}")
        self._witness.tracker.next_id = max(self.next_id, int(least))

    @_on_device
    def gauges(self) -> dict[str, dict[str, float]]:
        """Each loss term, once a step has learned, and the measures of health."""
        skipped, familiarity = float(self._learner.optimiser.state["skipped"]), float(self._witness.usual.familiarity)
        health = self._health.read() | {"familiarity": familiarity, "skipped_steps": skipped}
        return {"losses": self._learner.losses(), "health": health}

    def _checked(self, prompt: Prompt, moment: Moment | None) -> tuple[Moment, Prompt]:
        if (moment := moment or (self._fields.moment if self._fields else None)) is None:
            raise ValueError("there is no frame to click on yet; call step first")
        return moment, checked_prompt(prompt, moment.size, (*self._lessons.ignored, *moment.ignored))

    def outline(
        self,
        x: float,
        y: float,
        moment: Moment | None = None,
        *,
        box: Box | None = None,
        points: Iterable[Point] = (),
        extent: Extent | None = None,
        quick: bool = False,
    ) -> np.ndarray:
        """The H×W mask that `teach` would name, or with `quick` a rough one. Any thread may call this with a moment."""
        return self._lessons.outline(*self._checked(Prompt(x, y, box, tuple(points), extent), moment), quick=quick)

    @_on_device
    def teach(
        self,
        label: str,
        x: float,
        y: float,
        by: By = "look",
        moment: Moment | None = None,
        *,
        box: Box | None = None,
        points: Iterable[Point] = (),
        extent: Extent | None = None,
        wait: bool = True,
    ) -> int:
        """Names the thing at a point of the last frame, or of an earlier one's `fields.moment`, and returns its id.

        The label "background" corrects a mistake, and returns 0. Without `wait`, a rough outline serves until the
        click model's is ready.
        """
        name = self._teacher.spelt(label)
        checked_way(by)
        moment, prompt = self._checked(Prompt(x, y, box, tuple(points), extent), moment)
        click = self._lessons.teach(name, by, moment, prompt, wait=wait)
        self._attend_to(click)
        return click.thing

    def _attend_to(self, click: Click) -> None:
        if click.thing and click in self._teacher.clicks:
            self._learner.experience.catch_up()
            self._learner.experience.name_track(click.thing, self.labels.index(click.label))
        self._learner.schedule.attend()

    def _take_answers(self) -> None:
        self._teacher.catch_up()
        for click in self._lessons.take_answers():
            self._attend_to(click)

    @_on_device
    def refresh(self) -> Fields:
        """The last frame's fields again, with what has been taught since."""
        if self._fields is None:
            raise ValueError("there is no frame yet; call step first")
        self._take_answers()
        self._fields = self._fields.knowing(self._lessons.name(), self._fields.verdict, self._fields.handling)
        return self._fields

    @_on_device
    def _amend(self, change: Callable[[], None]) -> None:
        self._learner.experience.catch_up()  # The waiting frame has the labels as they were.
        change()
        self._lessons.changed()

    def undo(self) -> None:
        """Takes back the last click, or the last `forget`."""
        self._amend(self._teacher.undo)

    def redo(self) -> None:
        self._amend(self._teacher.redo)

    def forget(self, label: str) -> None:
        """Removes a label and its clicks. No other label is renumbered."""
        self._amend(partial(self._teacher.forget, label))

    @property
    def undoable(self) -> str | None:
        """What `undo` would take back, in words."""
        return self._teacher.undoable

    @property
    def redoable(self) -> str | None:
        return self._teacher.redoable

    @property
    def pending(self) -> int:
        """Clicks that still have their rough outline."""
        return self._lessons.pending

    @property
    def revision(self) -> int:
        """Rises whenever what was taught changes."""
        return self._lessons.revision

    @property
    def lost(self) -> list[str]:
        """The labels taught by instance whose thing is not in view, or cannot be told from its like."""
        return self._lessons.lost

    @property
    def labels(self) -> list[str | None]:
        """The names behind the `labels` field. None stands where a label was removed."""
        return list(self._teacher.labels)

    @property
    def clicks(self) -> list[dict[str, Any]]:
        return [{"label": c.label, "x": c.x, "y": c.y, "by": c.by} for c in self._teacher.clicks]

    @_on_device
    def checkpoint(self) -> Checkpoint:
        meta = {"tuning": asdict(self.tuning), "pretrained": self._pretrained, "next_id": self.next_id}
        given = {"ignored": [list(region) for region in self.ignored], "accepted": self.accepted}
        return storage.capture(self.network, self._learner, self._teacher, self._witness.usual, meta, given)

    @classmethod
    def restore(
        cls, checkpoint: Checkpoint, device: str | torch.device = "auto", *, seed: int | None = None, **options: Any
    ) -> Self:
        """`options` are the constructor's: `plain`, `models`, `live` and `click_model`."""
        chosen, network = pick_device(device), Network()
        try:
            checkpoint = migrate(checkpoint)
            storage.load_weights(network, checkpoint)
            tuning, pretrained = Tuning.from_stored(checkpoint.meta["tuning"]), bool(checkpoint.meta["pretrained"])
            agent = cls(
                device, checkpoint.steps if seed is None else seed, pretrained, tuning, network=network, **options
            )
            agent.ignored, agent.accepted = (checkpoint.given.get(name, []) for name in ("ignored", "accepted"))
            with exclusive(chosen):
                agent._notices += storage.load_experience(
                    agent._learner, agent._teacher, agent._witness.usual, checkpoint
                )
                agent._lessons.changed()
            agent.next_id = max(checkpoint.meta.get("next_id", 0), 0, *(c.thing + 1 for c in agent._teacher.clicks))
        except CheckpointError:
            raise
        except (LookupError, AttributeError, TypeError, ValueError, OverflowError) as error:
            raise CheckpointError(f"the checkpoint is damaged: {type(error).__name__}: {error}") from error
        return agent

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes everything, remembered pictures included, as one safetensors file."""
        self.checkpoint().write(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], device: str | torch.device = "auto", **options: Any) -> Self:
        return cls.restore(Checkpoint.read(path), device, **options)
