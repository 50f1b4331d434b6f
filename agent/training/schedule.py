"""The schedule: what learns in which step, from what, and how fast.

Every step updates the encoder, the velocities and the predictor. The rest is spread so that steps cost alike:

    step of four   the flow's level        crops for R   things
    1              SEARCH, on a new scene  2             their update
    2              COARSE                  1             their losses and gradient
    3              MIDDLE                  2             their update
    4              FINE                    1             their losses and gradient

While the flow is young all of that happens in every step, and after a click things learn in every step.
"""

from typing import NamedTuple

from torch import Tensor

from ..replay.crops import SIDE

LEVELS = SEARCH, COARSE, MIDDLE, FINE = 0, 1, 2, 3  # Of the flow: the searches, then strides 8, 4 and 2.

REAL_EVERY = 4  # Scenes. One of this many that the flow learns from is real, and the others are augmentations.
YOUTH = 3000  # Steps of maturity, until which all the flow's levels learn in every step.
YOUNG_CANVAS = 96  # Pixels on a side. A young flow's coarse levels learn badly from a picture as small as a crop.
ATTENTION = 100  # Steps after a click in which things always learn, since the user is waiting for the label.
REFIT_EVERY = 200  # Steps between fits of the labels by role, which replay does not keep current.

RECENT_CROPS, RECENT_VIEWS = 0.6, 0.2  # Shares of draws. Motion is learned for now, and things for good.
HANDLED = 0.45  # The share of the views with no label that show a contact, once there has been one.
CLICKED = 0.12  # The share of views that are clicked frames,
CLICKED_AT_FIRST = 0.4  # or this share while no later view has a label.
LABELLED = 0.5  # The share that are clicked frames or later views with a label.

WARM_UP = 20  # Steps over which the rate rises, while the second moment is a guess.
ANNEALING = 1000  # Steps of maturity, after which the flow's step falls as one over the root,
LEAST_ANNEALED = 0.015  # down to this share.
MATURE_TETHER = 2.5  # Per unit of rate, on a flow that started well trained. Augmentations' biases would add up.
HALF_MATURE = 1e6  # The maturity of first weights that get half of that tether.
AVERAGED = 4  # A young network's average covers one step in this many of its life, since it still improves fast.
STILL_RATE = 0.01  # The share of the rate that is left while nothing moves.
FULLY_ACTIVE = 0.2  # The share of crops with motion that restores the whole rate.


class ParameterGroup(NamedTuple):
    gain: float  # On the learning rate.
    tether: float  # The pull back to the first weights, per unit of rate. It bounds drift and keeps plasticity.
    span: float  # The steps that the published average covers.
    anneals: bool = False  # A well-trained flow has little to gain from long steps, so they shorten with maturity.
    needs_motion: bool = False  # Whether its steps shorten while nothing moves, which would wear its skill away.
    whitens: bool = False  # Whether its convolutions take whitened steps, which learn about twice as fast.


PARAMETER_GROUPS = {
    "encoder": ParameterGroup(2, 0.05, 100, anneals=True, needs_motion=True),
    "velocities": ParameterGroup(0.4, 0.25, 100, anneals=True, needs_motion=True),
    "inertia": ParameterGroup(10, 0.3, 50),
    "predictor": ParameterGroup(1.2, 0.2, 70, needs_motion=True),
    "appearance": ParameterGroup(0.8, 0.05, 20, whitens=True),
    "meanings": ParameterGroup(3, 0.02, 20),
    "read_out": ParameterGroup(2, 0, 20),
    "blend": ParameterGroup(6, 0.02, 20),
    "hints": ParameterGroup(4, 0.02, 20),
}
YOUNG_FLOW = ParameterGroup(4, 0.03, 100, anneals=True, whitens=True)  # For the groups that anneal.
THINGS = ("appearance", "meanings", "read_out", "blend", "hints")


class Turn(NamedTuple):
    """What one step does."""

    levels: tuple[int, ...]
    real: bool  # Whether the flow's scene is a real crop, or else an augmentation.
    views: bool  # Whether things' losses are taken.
    updates_things: bool

    @property
    def young(self) -> bool:
        return self.levels == LEVELS

    @property
    def canvas(self) -> int:
        return YOUNG_CANVAS if self.young else SIDE

    @property
    def crops(self) -> int:
        """For R."""
        return 1 if self.views else 2

    @property
    def paired(self) -> bool:
        """Whether the views are consecutive frames: `features` meet A and E when the flow does."""
        return self.real and FINE in self.levels

    def groups(self) -> dict[str, ParameterGroup]:
        """The modules that take a step."""
        return {
            name: YOUNG_FLOW if self.young and group.anneals else group
            for name, group in PARAMETER_GROUPS.items()
            if self.updates_things or name not in THINGS
        }


class Schedule:
    def __init__(self) -> None:
        self._level, self._scenes, self._attention = SEARCH, 0, 0

    def attend(self) -> None:
        self._attention = ATTENTION

    def turn(self, maturity: int) -> Turn:
        """The coming step's. It stays the same until that step is `done`."""
        young, attentive = self._level == SEARCH and maturity < YOUTH, self._attention > 0
        views = young or attentive or self._level in (COARSE, FINE)
        real = (self._scenes + 2) % REAL_EVERY == 0
        # A step with no views has the more time for the update that the last one's call for.
        return Turn(LEVELS if young else (self._level,), real, views, young or attentive or not views)

    def done(self, turn: Turn) -> None:
        self._attention = max(self._attention - 1, 0)
        self._scenes += FINE in turn.levels
        self._level = (turn.levels[-1] + 1) % len(LEVELS)


def motion_share(activity: float) -> float:
    """Of the rate, for the groups that need motion."""
    return min(STILL_RATE + activity / FULLY_ACTIVE, 1)


def warm_up(count: Tensor) -> Tensor:
    return (count / WARM_UP).clamp(max=1)


def annealing(maturity: Tensor) -> Tensor:
    return (1 + maturity / ANNEALING).rsqrt().clamp(min=LEAST_ANNEALED)


def mature_tether(first_maturity: Tensor) -> Tensor:
    return MATURE_TETHER * first_maturity / (first_maturity + HALF_MATURE)


def least_averaging_share(maturity: Tensor) -> Tensor:
    return 1 / (1 + maturity / AVERAGED)
