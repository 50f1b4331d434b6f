"""Generated scenes with exactly known flow, masks and contacts. Each is an endless iterator of `Shot`."""

from .cutouts import Cutouts
from .pole import BarberPole
from .sensor import Sensor
from .stage import Contact, Shot
from .tabletop import Tabletop

__all__ = ["BarberPole", "Contact", "Cutouts", "Sensor", "Shot", "Tabletop"]
