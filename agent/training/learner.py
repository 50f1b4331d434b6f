"""Learning over time: each step's batch, and the optimiser's step on it."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from ..models.network import Networks
from ..replay.augmentation import CANVAS, YOUNG_CANVAS, Augmentation, plan_augmentation
from ..replay.crops import Crops, stack_crops
from ..replay.views import open_pair, open_views
from ..runtime.engines import Engine, once
from ..teaching.teacher import Teacher
from ..tracking.regions import MOVERS
from ..tuning import Tuning
from .experience import Experience
from .flow_levels import COARSE, FINE, LEVELS, LevelState, Real
from .objective import LOSSES, Batch, ViewBatch, compute_losses
from .optimiser import Optimiser, StepSettings
from .prototypes import TrackPrototypes

_CROPS = 2  # For R. A step in which things learn too takes only one, since steps should cost alike.
REAL_EVERY = 4  # Of this many scenes that the flow learns from, one is real and the others are augmentations.
_YOUTH = 3000  # Until it is this mature, all the flow's levels learn in every step.
_ATTENTION = 100  # For this many steps after a click, things learn in every step.
_SMOOTHING = 0.03


class Learner:
    def __init__(self, networks: Networks, teacher: Teacher, engine: Engine, rng: np.random.Generator) -> None:
        self._networks, self._teacher, self._engine, self._rng = networks, teacher, engine, rng
        self.optimiser = Optimiser(networks.student, networks.published)
        self.experience = Experience(teacher, rng)
        self._prototypes = TrackPrototypes()
        self._tracks = np.zeros((2, MOVERS), np.int64)  # Of the batch that was drawn last.
        self._next_level: tuple[LevelState, tuple[int, ...]] | None = None  # The flow's next, if a scene is under way.
        self.steps = self._solved = self._scenes = self._attentive_until = 0
        self._losses = networks.student.maturity.new_zeros(len(LOSSES))

    @cached_property
    def _first_maturity(self) -> float:
        return float(self._networks.student.maturity)

    def losses(self) -> dict[str, float]:
        """Each term, averaged over the last thirty steps or so."""
        covered = 1 - (1 - _SMOOTHING) ** max(self._solved, 1)
        return dict(zip(LOSSES, (self._losses / covered).tolist(), strict=True))

    def attend(self) -> None:
        """Spends more on things for a while, since the user is waiting for a label."""
        self._attentive_until = self.steps + _ATTENTION

    def tasks(self, tuning: Tuning) -> list[Callable[[], None]]:
        """Two tasks that may overlap: one optimiser step on the student, and remembering the last frame.

        The published network waits for `commit`.
        """
        batch = once(partial(self.draw, tuning))

        def remember() -> None:
            batch()  # Is drawn from memory as it was, whichever task runs first.
            self.experience.catch_up()

        return [lambda: self.solve(batch()), remember]

    def solve(self, batch: Batch) -> None:
        state, means = self._engine.call(self._learn, batch)
        self._next_level = None if FINE in batch.levels else (state, (batch.levels[-1] + 1,))
        self._solved += 1
        for found in means:
            self._prototypes.note(self._tracks, found)

    def _learn(self, engine: Engine, batch: Batch) -> tuple[LevelState, list[Tensor]]:
        """It changes only tensors, and those in place, so that it can be replayed."""
        with torch.enable_grad():
            loss, (losses, statistics, state) = compute_losses(engine, self._networks.student, batch)
        self.optimiser.differentiate(loss)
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
        if self.steps % 200 == 0:
            self._teacher.refresh("role")  # Replay keeps the labels by look current, but not these.

    def _publish(self, _: Engine) -> tuple[()]:
        self.optimiser.publish()
        for published, student in zip(*(network.meanings.buffers() for network in self._networks), strict=True):
            published.copy_(student)
        return ()

    def draw(self, tuning: Tuning) -> Batch:
        """Things usually learn in every second step, beside the flow's two cheapest levels."""
        start, levels = self._next_level or self._new_scene()
        # `features` meet A and E when the flow does.
        real = isinstance(start.scene, Real) if isinstance(start, LevelState) else isinstance(start, Crops)
        young, attentive = levels == LEVELS, self.steps < self._attentive_until
        view_batches = (
            (self._show(paired=real and FINE in levels),) if attentive or levels[-1] in (COARSE, FINE) else ()
        )
        crops = stack_crops([self.experience.draw_crop() for _ in range(1 if view_batches else _CROPS)])
        alertness = min(0.01 + 5 * self.experience.activity, 1)
        numbers = (tuning.lambda_a, tuning.lambda_e, tuning.lambda_r), tuning.learning_rate, alertness
        weights, *lengths = (torch.from_numpy(np.array(x, np.float32)) for x in numbers)
        # A step with no views has the more time for the update that the last one's calls for.
        settings = StepSettings._make([*lengths, young, young or attentive or not view_batches])
        return Batch(crops, start, levels, view_batches, weights, settings)

    def _show(self, *, paired: bool) -> ViewBatch:
        views = [self.experience.draw_view() for _ in range(1 if paired else 2)]
        windows = open_pair(views[0], self._rng) if paired else open_views(views, self._rng)
        self._tracks = np.stack([views[0]["tracks"], views[-1]["tracks"]])
        looks = self._teacher.looks()
        looks = np.pad(looks, (0, -len(looks) % 4))  # So that few new labels have the step recorded again.
        return ViewBatch(windows, self._prototypes.recall(self._tracks), torch.from_numpy(looks))

    def _new_scene(self) -> tuple[Augmentation | Crops, tuple[int, ...]]:
        self._scenes += 1
        maturity, crop = self._first_maturity + self._solved, self.experience.draw_crop()
        levels, side = (LEVELS, YOUNG_CANVAS) if maturity < _YOUTH else (LEVELS[:1], CANVAS)
        if self._scenes % REAL_EVERY == REAL_EVERY - 1:
            return stack_crops([crop]), levels
        return plan_augmentation(crop, self.experience.draw_crop(), maturity, side, self._rng), levels
