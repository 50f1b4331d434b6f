"""Learning over time: each step's batch, and the optimiser's step on it."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from ..models.network import Networks
from ..replay.augmentation import Augmentation, plan_augmentation
from ..replay.crops import Crops, clip_of, stack_crops
from ..replay.views import MOVERS, open_pair, open_views
from ..runtime.engines import Engine, once
from ..teaching.teacher import Teacher
from ..terms import BUILT_IN, TERMS, Term
from ..tuning import Tuning
from .experience import Experience
from .flow_levels import LevelState
from .objective import GAUGES, Batch, ViewBatch, added_loss, compute_losses
from .optimiser import Optimiser, StepSettings
from .prototypes import TrackPrototypes
from .schedule import REFIT_EVERY, SEARCH, Schedule, Turn, motion_share

_SMOOTHING = 0.03  # Per step: the gauges cover about thirty.


class Learner:
    def __init__(self, networks: Networks, teacher: Teacher, engine: Engine, rng: np.random.Generator) -> None:
        self._networks, self._teacher, self._engine, self._rng = networks, teacher, engine, rng
        self.optimiser, self.schedule = Optimiser(networks.student, networks.published), Schedule()
        self.experience = Experience(teacher, rng)
        self._prototypes = TrackPrototypes()
        self._tracks = np.zeros((2, MOVERS), np.int64)  # Of the batch that was drawn last.
        self._handed_on: LevelState | None = None  # By the flow's last level, to its next.
        self.steps = self._updates = 0
        self._losses = torch.zeros(len(GAUGES), device=networks.student.maturity.device)
        self._added_losses: dict[str, Tensor] = {}

    @cached_property
    def _first_maturity(self) -> int:
        return int(self._networks.student.maturity)

    def losses(self) -> dict[str, float]:
        """Each term before its weight, averaged over the last thirty steps or so. None before the first."""
        if not self._updates:
            return {}
        built_in = (self._losses / (1 - (1 - _SMOOTHING) ** self._updates)).tolist()
        return dict(zip(GAUGES, built_in, strict=True)) | {name: float(x) for name, x in self._added_losses.items()}

    def tasks(self, tuning: Tuning) -> list[Callable[[], None]]:
        """Two tasks that may overlap: one optimiser step on the student, and remembering the last frame.

        The published network waits for `commit`.
        """
        batch = once(partial(self.draw, tuning))

        def remember() -> None:
            batch()  # Is drawn from memory as it was, whichever task runs first.
            self.experience.catch_up()

        return [lambda: self.update(batch(), tuning), remember]

    def update(self, batch: Batch, tuning: Tuning) -> None:
        added = [term for term in TERMS.values() if term.function]
        if added:
            self._differentiate_added(added, batch.crops, tuning)
        self._handed_on, means = self._engine.call(self._learn, batch, bool(added))
        self.schedule.done(batch.settings.turn)
        self._updates += 1
        for found in means:
            self._prototypes.note(self._tracks, found)

    def _differentiate_added(self, terms: Iterable[Term], crops: Crops, tuning: Tuning) -> None:
        """Users' terms are never recorded, so that they may hold any Python."""
        clip = clip_of(self._engine.place(crops))
        with torch.enable_grad():
            losses = {term: added_loss(term, self._networks.student, clip) for term in terms}
            total = torch.stack([tuning.weight(term) * loss for term, loss in losses.items()]).sum()
        if total.requires_grad:
            self.optimiser.differentiate(total, accumulate=True)
        for term, loss in losses.items():
            past = self._added_losses.get(term.name, loss.detach().nan_to_num(0, 0, 0))
            self._added_losses[term.name] = torch.where(loss.isfinite(), past.lerp(loss.detach(), _SMOOTHING), past)

    def _learn(self, engine: Engine, batch: Batch, accumulate: bool) -> tuple[LevelState, list[Tensor]]:
        """It changes only tensors, and those in place, so that it can be replayed."""
        with torch.enable_grad():
            loss, (losses, statistics, state) = compute_losses(engine, self._networks.student, batch)
        self.optimiser.differentiate(loss, accumulate=accumulate)
        sound = self.optimiser.step(batch.settings) & losses.isfinite().all()
        changes = [(self._losses, torch.lerp(self._losses, losses, _SMOOTHING))]
        for kinds, _ in statistics:
            changes += zip(self._networks.student.meanings.buffers(), kinds, strict=True)
        for buffer, value in changes:
            torch.where(sound, value, buffer, out=buffer)
        return state, [means for _, means in statistics]

    def commit(self) -> None:
        self._engine.join()
        self._engine.call(self._publish)
        self.steps += 1
        if self.steps % REFIT_EVERY == 0:
            self._teacher.refit_later("role")

    def _publish(self, _: Engine) -> tuple[()]:
        self.optimiser.publish()
        for published, student in zip(*(network.meanings.buffers() for network in self._networks), strict=True):
            published.copy_(student)
        return ()

    def draw(self, tuning: Tuning) -> Batch:
        maturity = self._first_maturity + self._updates
        turn = self.schedule.turn(maturity)
        start = self._new_scene(turn, maturity) if SEARCH in turn.levels else self._handed_on
        assert start is not None
        view_batches = (self._draw_views(paired=turn.paired),) if turn.views else ()
        crops = stack_crops([self.experience.draw_crop() for _ in range(turn.crops)])
        numbers = list(map(tuning.weight, BUILT_IN)), tuning.learning_rate, motion_share(self.experience.activity)
        weights, rate, share = (torch.from_numpy(np.array(x, np.float32)) for x in numbers)
        return Batch(crops, start, view_batches, weights, StepSettings(rate, share, turn))

    def _draw_views(self, *, paired: bool) -> ViewBatch:
        views = [self.experience.draw_view() for _ in range(1 if paired else 2)]
        windows = open_pair(views[0], self._rng) if paired else open_views(views, self._rng)
        self._tracks = np.stack([views[0]["tracks"], views[-1]["tracks"]])
        looks = self._teacher.looks()
        looks = np.pad(looks, (0, -len(looks) % 4))  # So that few new labels have the step recorded again.
        return ViewBatch(windows, self._prototypes.recall(self._tracks), torch.from_numpy(looks))

    def _new_scene(self, turn: Turn, maturity: int) -> Augmentation | Crops:
        crop = self.experience.draw_crop()
        if turn.real:
            return stack_crops([crop])
        return plan_augmentation(crop, self.experience.draw_crop(), maturity, turn.canvas, self._rng)
