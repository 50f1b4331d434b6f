"""Trains the predictor on what the trained flow makes of generated clips."""

from collections import deque
from collections.abc import Callable
from itertools import count, pairwise

import torch
from torch import Tensor

from ownflow.agent.learning import forecast_error
from ownflow.agent.network import Network
from ownflow.agent.outlook import compare, foresee
from ownflow.agent.perception import blank
from ownflow.agent.predictor import Pictures
from ownflow.agent.sight import see

from .clips import Studio

BATCH, WIDTH, HEIGHT = 4, 128, 96


def forecast_loss(network: Network, studio: Studio) -> Callable[[], Tensor]:
    rng, one = studio.rng, torch.ones(())
    samples: deque[list[Tensor]] = deque(maxlen=2000)

    @torch.no_grad()
    def watch() -> None:
        clip = studio.clip(WIDTH, HEIGHT, 7, fastest=14, fixed=0.7, bare_first=True, video=rng.random() < 0.6)
        bare, *pictures = (torch.from_numpy(clip.frames).permute(0, 3, 1, 2).contiguous() / 255).split(1)
        sight, _, outlook, _ = blank(HEIGHT, WIDTH, bare.device)
        for t, (picture, after) in enumerate(pairwise(pictures)):
            misses, sight = compare(sight, outlook, picture, None), see(network, sight, picture, one, one)
            outlook = foresee(network.predictor, sight, misses)
            if t == 0 and rng.random() < 0.7:  # As if the camera had been watching the empty scene.
                sight = sight._replace(pictures=sight.pictures._replace(backdrop=bare))
            if t > 1 or rng.random() < 0.3:
                samples.append([*sight.pictures, outlook.evidence, sight.encoding.groups[0], after])

    for _ in range(40):
        watch()
    steps = count()

    def loss() -> Tensor:
        if next(steps) % 5 == 0:
            watch()
        chosen = [samples[i] for i in rng.integers(len(samples), size=BATCH)]
        *pictures, evidence, features, after = (torch.cat(part) for part in zip(*chosen, strict=True))
        return forecast_error(network, Pictures(*pictures), evidence, features, after, one)

    return loss
