"""Names the thing at a point of the current frame, then prints where it goes.

python examples/follow_object.py LABEL X Y [STREAM_URL]
"""

import json
import os
import sys
from urllib.request import Request, urlopen

import safetensors.numpy
from websockets.sync.client import connect

label, x, y = sys.argv[1], float(sys.argv[2]), float(sys.argv[3])
stream = sys.argv[4] if len(sys.argv) > 4 else "http://127.0.0.1:8000/api/v1/streams/demo"
headers = {"Authorization": f"Bearer {token}"} if (token := os.getenv("OWNFLOW_TOKEN")) else {}

click = json.dumps({"label": label, "x": x, "y": y, "by": "instance"}).encode()
with urlopen(Request(f"{stream}/labels", click, headers | {"Content-Type": "application/json"})) as response:
    taught = json.load(response)["id"]

with connect(stream.replace("http", "ws", 1) + "/ws?fields=tracks.json", additional_headers=headers) as socket:
    while True:
        message = safetensors.numpy.load(socket.recv(decode=False))
        for thing in json.loads(message["tracks.json"].tobytes()):
            if thing["id"] == taught:
                (x, y), (vx, vy) = thing["centre"], thing["velocity"]
                print(f"{label} at ({x:.0f}, {y:.0f}), moving ({vx:+.1f}, {vy:+.1f}) px a step")
