"""Takes fields over the WebSocket, a message for each frame. A slow reader skips to the newest.

python examples/subscribe.py [STREAM_URL]
"""

import os
import sys

import numpy as np
import safetensors.numpy
from websockets.sync.client import connect

stream = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000/api/v1/streams/demo"
headers = {"Authorization": f"Bearer {token}"} if (token := os.getenv("OWNFLOW_TOKEN")) else {}
address = stream.replace("http", "ws", 1) + "/ws?fields=flow,affordance&ack=1"

with connect(address, additional_headers=headers, max_size=None) as socket:
    while True:
        fields = safetensors.numpy.load(socket.recv(decode=False))
        seq, speed = fields["seq"].item(), np.linalg.norm(fields["flow"], axis=-1)
        print(f"frame {seq}: {(speed > 0.5).mean():.0%} moves, affordance {fields['affordance'].max():.2f}")
        socket.send(f'{{"ack": {seq}}}')  # With ack=1, old frames never queue up on the way.
