"""Running the networks on a picture outside the step: a clicked frame, a remembered view or a crop."""

import numpy as np
import torch
from torch import Tensor

from ..checkpoint import Arrays
from ..inference.stages import to_picture
from ..models.general import general_features, on_grid
from ..models.network import Network
from ..models.trunk import PretrainedTrunk
from ..ops import enlarge
from ..replay.views import packed, unpacked
from ..runtime.engines import Engine
from .fitting import Example


def _crop_maps(_: Engine, trunk: PretrainedTrunk, crop: Tensor) -> list[Tensor]:
    with torch.no_grad():
        return [level[0].permute(1, 2, 0).contiguous() for level in trunk(to_picture(crop))[1:]]


class Eyes:
    def __init__(self, network: Network, trunk: PretrainedTrunk | None, engine: Engine) -> None:
        self._network, self.trunk, self._engine = network, trunk, engine

    def _placed(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self._engine.device)

    @torch.no_grad()
    def general(self, frame: np.ndarray) -> np.ndarray | None:
        """A frame's general features, as a view holds them."""
        if self.trunk is None:
            return None
        return packed(general_features(self.trunk, to_picture(self._placed(frame)))[0][0].cpu().numpy())

    @torch.no_grad()
    def completed(self, view: Arrays) -> Arrays:
        """Gives a view that was loaded or scrubbed its general features again."""
        if self.trunk is not None and "general" not in view and isinstance(view, dict):
            general, _ = on_grid(self.trunk, enlarge(self._placed(view["pictures"][:1]) / 255, 2))
            view["general"] = packed(general[0].cpu().numpy())
        return view

    @torch.no_grad()
    def example(self, view: Arrays) -> Example:
        general = unpacked(self._placed(view["general"][None])) if "general" in self.completed(view) else None
        network, thumbnail = self._network, self._placed(view["pictures"][:1]) / 255
        features = network.features(thumbnail, general)
        roles = network.meanings(features, network.hints(thumbnail, general)).roles
        movers, known = (torch.tensor(view[name][None]) / 255 for name in ("movers", "known"))
        general = None if general is None else general.cpu()
        return Example(features.cpu(), roles.cpu(), general, movers, torch.tensor(view["names"]), known)

    @torch.no_grad()
    def own_features(self, thumbnail: np.ndarray) -> np.ndarray:
        return self._network.appearance(self._placed(thumbnail[None]) / 255)[0].cpu().numpy()

    def maps(self, crop: np.ndarray) -> list[np.ndarray]:
        """The trunk's maps at strides 8 and 16 of an H×W×3 crop, channels last. There are none without a trunk."""
        if self.trunk is None:
            return []
        return [level.cpu().numpy() for level in self._engine.call(_crop_maps, self.trunk, torch.from_numpy(crop))]
