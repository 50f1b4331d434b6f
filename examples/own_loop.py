"""The learner inside your own loop, with no server. What it learns is kept for the next run.

python examples/own_loop.py VIDEO
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from ownflow.agent import Agent

learned = Path("learned.safetensors")
agent = Agent.load(learned) if learned.exists() else Agent()
capture = cv2.VideoCapture(sys.argv[1])
if not capture.isOpened():
    sys.exit(f"cannot open {sys.argv[1]}")

while (bgr := capture.read()[1]) is not None:
    scale = min(1, 320 / bgr.shape[1])
    rgb = cv2.cvtColor(cv2.resize(bgr, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2RGB)
    fields = agent.step(rgb, time=capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
    speed = np.linalg.norm(fields["flow"], axis=-1)
    print(f"step {agent.steps}: fastest {speed.max():.2f} px, features {fields['features'].shape}")

agent.save(learned)
