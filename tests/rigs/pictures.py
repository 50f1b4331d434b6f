"""Small frames whose content is known, and a way to compare agents."""

import numpy as np

from ownflow.agent.scenes.cutouts import pattern

TEXTURE = pattern(1, 400)


def slid(x, y=0, size=(128, 96)):
    """The texture moved right by x and down by y."""
    return TEXTURE[100 - y : 100 - y + size[1], 200 - x : 200 - x + size[0]]


def weights(network):
    return {name: value.clone() for name, value in network.state_dict().items()}


def assert_same_fields(ours, theirs):
    """But for denormal numbers, which the CPU's faster way takes for zero."""
    for name in theirs:
        np.testing.assert_allclose(ours[name], theirs[name], rtol=0, atol=1e-30, err_msg=name)
