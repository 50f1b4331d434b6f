"""The one read-out behind `labels`: Eq. 12 over `features` for a look, and Eq. 19 over `roles` for a role."""

from collections.abc import Callable

from torch import Tensor

from ..catalogue import FEATURES, ROLES
from .appearance import SHARPNESS, read_out
from .general import GENERAL, onto

ROW = (FEATURES, len(ROLES), 1, GENERAL)  # A label's weights: on `features`, `roles`, a constant and general features.


def label_odds(
    rows: Tensor,
    features: Tensor,
    roles: Tensor | None,
    general: Tensor | None,
    carry: Callable[[Tensor], Tensor] = lambda field: field,
) -> Tensor:
    """N×L×H×W log-odds of each label. `carry` brings a map of the `general` features up to this frame."""
    by_features, by_roles, constant, by_general = rows.split(ROW, 1)
    odds = read_out(features, by_features) + constant[..., None]
    if roles is not None:
        odds = odds + read_out(roles, by_roles)
    if general is not None:
        odds = odds + onto(carry(read_out(general, by_general)), features)
    return odds * SHARPNESS
