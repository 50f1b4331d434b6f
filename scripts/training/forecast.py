"""Trains the predictor on what the trained flow makes of generated clips."""

from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import Tensor

from ownflow.agent.learning import forecast_error
from ownflow.agent.network import Network
from ownflow.agent.outlook import compare, foresee
from ownflow.agent.percept import blank
from ownflow.agent.predictor import Pictures
from ownflow.agent.sight import see

from .clips import Studio

WIDTH, HEIGHT = 128, 96


@torch.no_grad()
def examples(network: Network, studio: Studio) -> Iterator[list[Tensor]]:
    rng, one, studio.harsh = studio.rng, torch.ones(()), 0.5
    while True:
        clip = studio.clip(WIDTH, HEIGHT, 7, fastest=14, fixed=0.7, bare_first=True, video=rng.random() < 0.6)
        bare, *pictures = (torch.from_numpy(clip.frames).permute(0, 3, 1, 2).contiguous() / 255).split(1)
        sight, outlook, *_ = blank(HEIGHT, WIDTH, bare.device)
        for t, (picture, after) in enumerate(pairwise(pictures)):
            misses, sight = compare(sight, outlook, picture, None), see(network, sight, picture, one, one)
            outlook = foresee(network.predictor, sight, misses)
            if t == 0 and rng.random() < 0.7:  # As if the camera had been watching the empty scene.
                sight = sight._replace(pictures=sight.pictures._replace(backdrop=bare))
            if t > 1 or rng.random() < 0.3:
                yield [torch.cat([*sight.pictures, after]), outlook.evidence[0], sight.encoding.groups[0][0]]


def loss(network: Network, pictures: Tensor, evidence: Tensor, features: Tensor) -> Tensor:
    *seen, after = pictures.unbind(1)
    return forecast_error(network, Pictures(*seen), evidence, features, after, after.new_ones(()))
