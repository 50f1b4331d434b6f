"""The agent and the fields that a run's settings ask for."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cv2
import torch

from ownflow.agent import CATALOGUE, Agent, FieldSpec, Tuning
from ownflow.agent.plugins import load_plugins

from ..errors import UserError
from .settings import RunSettings

DEFAULT_FIELDS = ("flow", "features", "affordance", "prediction")


def start_agent(settings: RunSettings) -> Agent:
    """A checkpoint brings its labels and its tuning. Its ignored regions were another camera's, and stay behind."""
    if settings.threads:
        torch.set_num_threads(settings.threads)
        cv2.setNumThreads(settings.threads)
    known = [field.name for field in dataclasses.fields(Tuning)]
    for name in settings.tuning.keys() - known:
        raise UserError(f"expected tuning among {', '.join(known[:-1])} and weights.TERM; got {name[:60]!r}")
    options: dict[str, Any] = settings.model_dump(include={"device", "seed", "plain", "models"})
    with refusing():
        load_plugins(settings.plugins)
        if settings.checkpoint:
            agent = Agent.load(settings.checkpoint, **options)
        else:
            agent = Agent(pretrained=not settings.from_scratch, **options)
        agent.tuning, agent.ignored = agent.tuning.updated(settings.tuning), settings.ignore
    return agent


def chosen_fields(settings: RunSettings, agent: Agent) -> list[FieldSpec]:
    names = settings.fields
    if names is None:
        names = [*DEFAULT_FIELDS, *["instances"] * bool(settings.clicks or settings.zones)]
    if names == ["none"]:
        return []
    if not names or not CATALOGUE.keys() >= set(names):
        got = next((repr(name[:60]) for name in names if name not in CATALOGUE), "no name")
        raise UserError(f"expected 'none', or fields among {', '.join(CATALOGUE)}; got {got}")
    taught = {*agent.labels, *(click.label for click in settings.clicks)} - {"background", None}
    if "labels" in names and not taught:
        remedy = "give a --click, or a --checkpoint that holds taught things; 'instances' needs neither"
        raise UserError(f"the field 'labels' would be empty, since nothing is taught: {remedy}")
    return [CATALOGUE[name] for name in dict.fromkeys(names)]


@contextmanager
def refusing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot read {error.filename}: {error.strerror}") from None
    except ValueError as error:
        raise UserError(str(error)) from None
