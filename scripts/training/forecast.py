"""Trains the predictor on what the trained flow makes of generated clips."""

from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import Tensor

from ownflow.agent.inference.motion import estimate_motion
from ownflow.agent.inference.prediction import compare, predict
from ownflow.agent.inference.state import blank
from ownflow.agent.models.network import Network
from ownflow.agent.models.predictor import Pictures
from ownflow.agent.training.objective import forecast_error

from .clips import Studio

WIDTH, HEIGHT = 128, 96


@torch.no_grad()
def examples(network: Network, studio: Studio) -> Iterator[list[Tensor]]:
    rng, one, studio.harsh = studio.rng, torch.ones(()), 0.5
    while True:
        clip = studio.clip(WIDTH, HEIGHT, 7, fastest=14, fixed=0.6, bare_first=True, video=rng.random() < 0.6)
        bare, *pictures = (torch.from_numpy(clip.frames).permute(0, 3, 1, 2).contiguous() / 255).split(1)
        motion, prediction, *_ = blank(HEIGHT, WIDTH, bare.device)
        for t, (picture, after) in enumerate(pairwise(pictures)):
            misses, motion = (
                compare(motion, prediction, picture, None),
                estimate_motion(network, motion, picture, one, one),
            )
            prediction = predict(network.predictor, motion, misses)
            if t == 0 and rng.random() < 0.7:  # As if the camera had been watching the empty scene.
                motion = motion._replace(pictures=motion.pictures._replace(backdrop=bare))
            if t > 1 or rng.random() < 0.3:
                yield [torch.cat([*motion.pictures, after]), prediction.evidence[0], motion.encoding.groups[0][0]]


def loss(network: Network, pictures: Tensor, evidence: Tensor, features: Tensor) -> Tensor:
    *seen, after = pictures.unbind(1)
    return forecast_error(network, Pictures(*seen), evidence, features, after, after.new_ones(()))
