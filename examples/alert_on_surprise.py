"""Saves a picture, and says where, when something happens that the camera does not usually see.

python examples/alert_on_surprise.py [STREAM_URL]
"""

import json
import os
import sys
from pathlib import Path

import numpy as np
import safetensors.numpy
from websockets.sync.client import connect

THRESHOLD = 0.5  # Of the frame's score, which runs from 0 to 1.
QUIET_SECONDS = 2.0  # Between alerts.

stream = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000/api/v1/streams/demo"
headers = {"Authorization": f"Bearer {token}"} if (token := os.getenv("OWNFLOW_TOKEN")) else {}
address = stream.replace("http", "ws", 1) + "/ws?fields=surprise,gauges.json,frame.jpeg"

last_alert = 0.0
with connect(address, additional_headers=headers, max_size=None) as socket:
    while True:
        message = safetensors.numpy.load(socket.recv(decode=False))
        score = json.loads(message["gauges.json"].tobytes())["health"]["surprise"]
        surprise, now = message["surprise"], message["captured_at"].item()
        if score > THRESHOLD and now > last_alert + QUIET_SECONDS:
            last_alert, picture = now, Path(f"surprise-{now:.0f}.jpg")
            picture.write_bytes(message["frame.jpeg"].tobytes())
            down, across = (np.argwhere(surprise >= 0.9 * surprise.max()).mean(axis=0) + 0.5) / surprise.shape
            print(f"surprise {score:.2f} at {across:.0%} across, {down:.0%} down: saved {picture}")
