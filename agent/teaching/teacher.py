"""What the user has taught: labels, clicks and their samples, and the labelled views that follow from them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, get_args

import numpy as np
import torch

from ..checkpoint import Arrays
from ..frames import Region, newly_ignored
from ..inference.moment import Moment
from ..models.network import MAX_LABELS, Networks
from ..replay.buffer import ReplayBuffer, new_id
from ..replay.scrubbing import scrubbed
from ..replay.views import BACKGROUND
from .clicks import By, Click, check_point, checked_name, make_sample
from .fitting import Example, empty_row, fit_look, fit_role

MAX_CLICKS = 500
_FITTED = 16  # The most samples of each sort that one fit reads. Replay goes on to use them all.


class Teacher:
    def __init__(self, networks: Networks, rng: np.random.Generator) -> None:
        self._networks, self._network, self._rng = networks, networks.published, rng
        self.labels: list[str | None] = ["background"]
        self.clicks: list[Click] = []
        self.samples: dict[str, Arrays] = {}
        self.labelled_views = ReplayBuffer("sighting", recent=8, lasting=64, turnover=0.02, rng=rng)

    def rows(self) -> torch.Tensor:
        """A copy of the read-out for the labels in use."""
        return self._network.read_out[0].detach()[: len(self.labels) - 1].clone()

    def ways(self) -> list[By | None]:
        """How each of labels 1 and up is recognised: as its latest click said."""
        latest = {click.label: click.by for click in self.clicks}
        return [latest.get(label or "") for label in self.labels[1:]]

    def looks(self) -> np.ndarray:
        return np.array([way == "look" for way in self.ways()], np.float32)

    def click(
        self, label: str, x: float, y: float, by: By, moment: Moment, ignored: Iterable[Region]
    ) -> tuple[int, Arrays]:
        """Stores a click, which takes effect at `refit`. Returns the label's index and the sample."""
        label = checked_name(label)
        check_point(x, y, moment)
        if by not in get_args(By):
            raise ValueError(f"expected by='look' or by='role', got {by!r}")
        if len(self.clicks) >= MAX_CLICKS:
            raise ValueError(f"there are already {MAX_CLICKS} clicks, the limit; undo some or remove a label")
        index = [*self.labels, None].index(label if label in self.labels else None)
        if index > MAX_LABELS:
            raise ValueError(f"there are already {MAX_LABELS} labels, the limit; remove one first")
        features = self._look_at(moment.thumbnail)[0][0].numpy()
        click = Click(label, float(x), float(y), by, moment.padded[::-1], new_id("lesson"))
        sample = make_sample(moment, features, x, y, index or BACKGROUND)
        self.samples[click.sample] = scrubbed(sample, newly_ignored(ignored, moment.ignored))
        self.labels[index : index + 1] = [label]
        self.clicks.append(click)
        return index, self.samples[click.sample]

    def undo(self) -> None:
        if not self.clicks:
            raise ValueError("there is no click to undo")
        self._withdraw(self.clicks[-1:])

    def forget(self, label: str) -> None:
        """Forgetting "background" takes back the corrections."""
        if (name := checked_name(label)) not in self.labels:
            raise ValueError(f"no label is called {label!r}; there are {[name for name in self.labels if name]}")
        if clicks := [click for click in self.clicks if click.label == name]:
            self._withdraw(clicks)

    def _withdraw(self, clicks: list[Click]) -> None:
        """Takes back clicks of one label, and the labelled views that may have followed from them."""
        label = clicks[0].label
        index = self.labels.index(label)
        self.clicks = [click for click in self.clicks if click not in clicks]
        self.samples = {click.sample: self.samples[click.sample] for click in self.clicks}
        if index:
            self.labelled_views.discard(lambda view: index in view["names"])
            if all(click.label != label for click in self.clicks):
                self.labels[index] = None
        self.refit(index)
        while self.labels[-1] is None:
            self.labels.pop()

    def scrub(self, regions: list[Region]) -> None:
        self.labelled_views.rewrite(partial(scrubbed, regions=regions))
        samples = [scrubbed(self.samples[click.sample], regions) for click in self.clicks]
        self.clicks = [replace(click, sample=new_id("lesson")) for click in self.clicks]
        self.samples = {click.sample: sample for click, sample in zip(self.clicks, samples, strict=True)}

    def refresh(self, *ways: By) -> None:
        """Fits again the labels that are recognised in these ways."""
        for index, way in enumerate(self.ways(), 1):
            if way in ways:
                self.refit(index)

    def refit(self, index: int) -> None:
        if index == 0:
            self.refresh("look", "role")
            return
        way = self.ways()[index - 1]
        own = [view for view in self.samples.values() if view["names"][0] == index]
        others = [view for view in self.samples.values() if view["names"][0] != index]
        if way == "look":
            seen = [view for view in self.labelled_views.lasting.values() if index in view["names"]]
            row = fit_look([self._example(v) for views in (own, others, seen) for v in views[-_FITTED:]], index)
        elif way == "role":
            corrections = [view for view in others if view["names"][0] == BACKGROUND]
            row = fit_role([self._example(v) for views in (own, corrections) for v in views[-_FITTED:]], index)
        else:
            row = empty_row()
        for network in self._networks:
            network.read_out[0].data[index - 1].copy_(row)

    @torch.no_grad()
    def _look_at(self, thumbnail: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        features = self._network.appearance(torch.tensor(thumbnail[None], device=self._network.maturity.device) / 255)
        return features.cpu(), self._network.meanings(features).roles.cpu()

    def _example(self, view: Arrays) -> Example:
        movers, known = (torch.tensor(view[name][None]) / 255 for name in ("movers", "known"))
        return Example(*self._look_at(view["pictures"][0]), movers, torch.tensor(view["names"]), known)

    def draw_sample(self) -> Arrays:
        return self.samples[self.clicks[self._rng.integers(len(self.clicks))].sample]

    def describe(self) -> dict[str, Any]:
        return {"labels": list(self.labels), "clicks": [click.stored() for click in self.clicks]}

    def restore(self, given: Mapping[str, Any], samples: Mapping[str, Arrays]) -> list[str]:
        """Returns a notice of each click that is lost with its sample.

        Raises ValueError, KeyError or TypeError if the labels and clicks themselves do not agree.
        """
        self.labels = [name and checked_name(name) for name in given.get("labels", self.labels)]
        self.clicks = [
            Click(
                c["label"],
                float(c["x"]),
                float(c["y"]),
                c["by"],
                (int(c["size"][0]), int(c["size"][1])),
                c["lesson"],
            )
            for c in given.get("clicks", [])
        ]
        names = [name for name in self.labels[1:] if name is not None]
        if self.labels[:1] != ["background"] or len(self.labels) > MAX_LABELS + 1 or len(self.clicks) > MAX_CLICKS:
            raise ValueError("the label list does not start with background, or is over a limit")
        if sorted(names) != sorted({click.label for click in self.clicks} - {"background"}):
            raise ValueError("the labels are not those of the clicks")
        if any(click.by not in get_args(By) for click in self.clicks):
            raise ValueError(f"a click is by none of {get_args(By)}")
        notices = self._take_samples(samples)
        # Weights that never knew these labels, such as the start weights, take them over from the samples.
        for index, row in enumerate(self.rows(), 1):
            if not row.any():
                self.refit(index)
        return notices

    def _take_samples(self, samples: Mapping[str, Arrays]) -> list[str]:
        def whole(click: Click) -> bool:
            name = self.labels.index(click.label) or BACKGROUND
            return click.sample in samples and samples[click.sample]["names"][0] == name

        lost = [click for click in self.clicks if not whole(click)]
        self.clicks = [click for click in self.clicks if click not in lost]
        self.samples = {click.sample: samples[click.sample] for click in self.clicks}
        unclicked = {click.label for click in lost} - {click.label for click in self.clicks} - {"background"}
        for label in unclicked:
            self._withdraw([click for click in lost if click.label == label])
        return [
            f"A click on {click.label!r} is lost, since its picture is damaged or missing."
            + " That label had no other, so teach it again." * (click.label in unclicked)
            for click in lost
        ]
