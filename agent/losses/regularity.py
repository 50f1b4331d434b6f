"""Eqs. 6 and 20: E, which keeps velocities and features smooth."""

from torch import Tensor

from ..ops import energy, length

LAMBDA_PHI, LAMBDA_GRADIENT = 1e-3, 1e-3  # Eq. 20's weights of |φ|² and |∇φ|², small since they reward collapse.
_SMOOTH_BELOW = 0.02  # Pixels per cell. Under this, |∇v| is rounded off so that it has a gradient at rest.


def _differences(field: Tensor) -> tuple[Tensor, Tensor]:
    return field.diff(dim=3), field.diff(dim=2)


def roughness(field: Tensor) -> Tensor:
    """The mean of |∇f|². Of a velocity, this is Horn and Schunck's term, Eq. 6."""
    across, down = _differences(field)
    return energy(across).mean() + energy(down).mean()


def regularity(velocity: Tensor, group: Tensor) -> Tensor:
    """E for one group (Eq. 20). |∇v| is not squared, so that a motion border costs no more sharp than blurred."""
    across, down = _differences(velocity)
    smoothness = length(across, _SMOOTH_BELOW).mean() + length(down, _SMOOTH_BELOW).mean()
    return (smoothness + LAMBDA_PHI * energy(group).mean() + LAMBDA_GRADIENT * roughness(group)) / 2
