"""What the user has taught: labels, clicks and their samples, and the labelled views that follow from them."""

from collections import deque
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from ..checkpoint import Arrays
from ..frames import Region
from ..models.network import MAX_LABELS, Networks
from ..models.readout import label_odds
from ..replay.buffer import ReplayBuffer
from ..replay.scrubbing import scrubbed
from ..replay.views import BACKGROUND, NO_TRACK
from .clicks import By, Click, checked_name, checked_way
from .eyes import Eyes
from .fitting import empty_row, fit_look, fit_role

MAX_CLICKS = 500
_FITTED = 5  # The most samples of each sort that one fit reads, to stay well within 0.1 s. Replay goes on to use all.
_HISTORY = 100  # Acts that can be undone. Beyond those, undo takes back the last click.


class _Act(NamedTuple):
    """Clicks of one label that were made, or withdrawn."""

    made: bool
    clicks: dict[Click, int]  # With each one's place in the list.
    label_index: int

    @property
    def phrase(self) -> str:
        return f"{'the click on' if self.made else 'forgetting'} “{next(iter(self.clicks)).label}”"


class Teacher:
    def __init__(self, networks: Networks, eyes: Eyes, rng: np.random.Generator) -> None:
        self._networks, self.eyes, self._rng = networks, eyes, rng
        self.labels: list[str | None] = ["background"]
        self.clicks: list[Click] = []
        self.labelled_views = ReplayBuffer("sighting", recent=8, lasting=64, turnover=0.02, rng=rng)
        self._done: deque[_Act] = deque(maxlen=_HISTORY)
        self._undone: list[_Act] = []
        self._stale: dict[int, None] = {}  # Labels that wait for a fit, in order.

    @property
    def samples(self) -> dict[str, Arrays]:
        return {click.sample_id: click.sample for click in self.clicks}

    def rows(self) -> torch.Tensor:
        """A copy of the read-out for the labels in use."""
        return self._networks.published.read_out[0].detach()[: len(self.labels) - 1].clone()

    def ways(self) -> list[By | None]:
        """How each of labels 1 and up is recognised: as its latest click for a whole kind said, if it has one."""
        latest = {click.label: click.by for click in sorted(self.clicks, key=lambda click: click.by != "instance")}
        return [latest.get(label or "") for label in self.labels[1:]]

    def looks(self) -> np.ndarray:
        """1 for each label whose row reads its look. That of an instance serves only to find the thing again."""
        return np.array([way in ("look", "instance") for way in self.ways()], np.float32)

    def spelt(self, label: str) -> str:
        """As it already stands in the list, if it does in any case."""
        name = checked_name(label)
        alike = [known for known in self.labels if known and known.casefold() == name.casefold()]
        return name if name in alike or not alike else alike[0]

    def place_for(self, name: str) -> int:
        """The index that one more click on this label would have."""
        if len(self.clicks) >= MAX_CLICKS:
            raise ValueError(f"there are already {MAX_CLICKS} clicks, the limit; undo some or remove a label")
        index = [*self.labels, None].index(name if name in self.labels else None)
        if index > MAX_LABELS:
            raise ValueError(f"there are already {MAX_LABELS} labels, the limit; remove one first")
        return index

    def add(self, click: Click) -> None:
        self._do(_Act(True, {click: len(self.clicks)}, self.place_for(click.label)))

    def forget(self, label: str) -> None:
        """Forgetting "background" takes back the corrections."""
        if (name := self.spelt(label)) not in self.labels:
            raise ValueError(f"no label is called {label!r}; there are {[name for name in self.labels if name]}")
        if clicks := {click: place for place, click in enumerate(self.clicks) if click.label == name}:
            self._do(_Act(False, clicks, self.labels.index(name)))

    def _last_act(self) -> _Act | None:
        if self._done or not self.clicks:
            return self._done[-1] if self._done else None
        return _Act(True, {self.clicks[-1]: len(self.clicks) - 1}, self.labels.index(self.clicks[-1].label))

    @property
    def undoable(self) -> str | None:
        return act.phrase if (act := self._last_act()) else None

    @property
    def redoable(self) -> str | None:
        return self._undone[-1].phrase if self._undone else None

    def undo(self) -> None:
        if (act := self._last_act()) is None:
            raise ValueError("there is no click to undo")
        self._undone.append(self._done.pop() if self._done else act)
        self._apply(act, made=not act.made)

    def redo(self) -> None:
        if not self._undone:
            raise ValueError("there is nothing to redo")
        self._done.append(act := self._undone.pop())
        self._apply(act, made=act.made)

    def _do(self, act: _Act) -> None:
        self._done.append(act)
        self._undone.clear()
        self._apply(act, made=act.made)

    def _apply(self, act: _Act, *, made: bool) -> None:
        label, index = next(iter(act.clicks)).label, act.label_index
        if made:
            self.labels += [None] * (index + 1 - len(self.labels))
            self.labels[index] = label
            for click, place in act.clicks.items():
                self.clicks.insert(place, click)
        else:
            self.clicks = [click for click in self.clicks if click not in act.clicks]
            if index:
                self.labelled_views.discard(lambda view: index in view["names"])
                self.labels[index] = label if any(click.label == label for click in self.clicks) else None
        if index:
            self.refit(index)
        else:
            self._correct(list(act.clicks), made=made)
        while self.labels[-1] is None:
            self.labels.pop()

    def _correct(self, clicks: list[Click], *, made: bool) -> None:
        """Fits again the labels that corrections speak against: the worst now, and the others in the next steps."""
        if made and len(self.labels) > 1:
            example = self.eyes.example(clicks[-1].sample)
            odds = label_odds(self.rows().cpu(), example.features, example.roles, example.general)
            mistaken = (odds.sigmoid() * example.movers[:, :1]).amax((0, 2, 3))
            clicks[-1].corrected = [int(k) + 1 for k in mistaken.argsort(descending=True) if mistaken[k] > 0.1]
        self._stale = dict.fromkeys(index for click in reversed(clicks) for index in click.corrected) | self._stale
        if not made or len(clicks) > 1:
            self.refit_later("look", "instance", "role")
        self.catch_up()

    def refit_later(self, *ways: By) -> None:
        self._stale |= {index: None for index, way in enumerate(self.ways(), 1) if way in ways}

    def catch_up(self) -> None:
        """Fits one of the labels that wait."""
        self._stale = {index: None for index in self._stale if index < len(self.labels)}
        if self._stale:
            self.refit(next(iter(self._stale)))

    def refit(self, index: int) -> None:
        self._stale.pop(index, None)
        way, samples = self.ways()[index - 1], [click.sample for click in self.clicks]
        own, corrections = ([view for view in samples if view["names"][0] == name] for name in (index, BACKGROUND))
        if way is None:
            row = empty_row()
        elif way == "role":
            row = fit_role([self.eyes.example(v) for views in (own, corrections) for v in views[-_FITTED:]], index)
        else:
            others = [view for view in samples if view["names"][0] not in (index, BACKGROUND)]
            seen = [view for view in self.labelled_views.lasting.values() if index in view["names"]]
            sorts = own, [*others, *corrections], seen[:: len(seen) // _FITTED + 1]
            row = fit_look([self.eyes.example(view) for views in sorts for view in views[-_FITTED:]], index)
        for network in self._networks:
            network.read_out[0].data[index - 1].copy_(row)

    def scrub(self, regions: list[Region]) -> None:
        self.labelled_views.rewrite(partial(scrubbed, regions=regions))
        for click in {*self.clicks, *(click for act in (*self._done, *self._undone) for click in act.clicks)}:
            click.take(scrubbed(click.sample, regions))

    def draw_sample(self) -> Arrays:
        return self.clicks[self._rng.integers(len(self.clicks))].sample

    def describe(self) -> dict[str, Any]:
        return {"labels": list(self.labels), "clicks": [click.stored() for click in self.clicks]}

    def restore(self, given: Mapping[str, Any], samples: Mapping[str, Arrays]) -> list[str]:
        """Returns a notice of each click that is lost with its sample.

        Raises ValueError, KeyError or TypeError if the labels and clicks themselves do not agree.
        """
        self.labels = [name and checked_name(name) for name in given.get("labels", self.labels)]
        self.clicks = [_read_click(stored, samples) for stored in given.get("clicks", [])]
        names = [name for name in self.labels[1:] if name is not None]
        if self.labels[:1] != ["background"] or len(self.labels) > MAX_LABELS + 1 or len(self.clicks) > MAX_CLICKS:
            raise ValueError("the label list does not start with background, or is over a limit")
        if sorted(names) != sorted({click.label for click in self.clicks} - {"background"}):
            raise ValueError("the labels are not those of the clicks")
        notices = self._drop_damaged()
        # Weights that never knew these labels, such as the start weights, take them over from the samples.
        for index, row in enumerate(self.rows(), 1):
            if not row.any():
                self.refit(index)
        return notices

    def _drop_damaged(self) -> list[str]:
        def whole(click: Click) -> bool:
            return bool(click.sample) and click.sample["names"][0] == (self.labels.index(click.label) or BACKGROUND)

        lost = [click for click in self.clicks if not whole(click)]
        self.clicks = [click for click in self.clicks if click not in lost]
        unclicked = {
            click.label: click for click in lost if click.label not in {"background", *(c.label for c in self.clicks)}
        }
        for label, click in unclicked.items():
            self._apply(_Act(False, {click: 0}, self.labels.index(label)), made=False)
        return [
            f"A click on {click.label!r} is lost, since its picture is damaged or missing."
            + " That label had no other, so teach it again." * (click.label in unclicked)
            for click in lost
        ]


def _read_click(stored: Mapping[str, Any], samples: Mapping[str, Arrays]) -> Click:
    checked_way(stored["by"])
    point, size = (float(stored["x"]), float(stored["y"])), (int(stored["size"][0]), int(stored["size"][1]))
    thing, sample_id = int(stored.get("thing", NO_TRACK)), stored["lesson"]
    return Click(stored["label"], *point, stored["by"], size, thing, samples.get(sample_id, {}), sample_id)
