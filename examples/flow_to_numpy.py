"""Fetches a stream's current flow into NumPy, with nothing but NumPy installed.

python examples/flow_to_numpy.py [STREAM_URL]
"""

import io
import os
import sys
from urllib.request import Request, urlopen

import numpy as np

stream = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000/api/v1/streams/demo"
headers = {"Authorization": f"Bearer {token}"} if (token := os.getenv("OWNFLOW_TOKEN")) else {}

with urlopen(Request(f"{stream}/fields/flow?format=npy", headers=headers)) as response:
    flow = np.load(io.BytesIO(response.read()))  # H×W×2: the point now at p was at p − flow a step ago.
    seq, dt = response.headers["X-Seq"], float(response.headers["X-Dt"])

speed = np.linalg.norm(flow, axis=-1)
y, x = np.unravel_index(speed.argmax(), speed.shape)
print(f"frame {seq}: flow {flow.shape}, fastest at ({x}, {y}), {speed.max():.2f} px in {dt:.3f} s")
