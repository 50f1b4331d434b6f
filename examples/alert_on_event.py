"""Says what has happened at a camera, and saves its picture. After an outage it goes on where it left off.

python examples/alert_on_event.py [STREAM_URL]
"""

import json
import os
import sys
import time
from pathlib import Path
from urllib.parse import unquote
from urllib.request import Request, urlopen

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

KINDS = {"unusual", "left", "taken", "blocked", "crossed"}

stream = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000/api/v1/streams/demo"
headers = {"Authorization": f"Bearer {token}"} if (token := os.getenv("OWNFLOW_TOKEN")) else {}
api, _, name = stream.rpartition("/streams/")


def alert(event: dict) -> None:
    picture = Path(f"event-{event['id']}.jpg")
    if event["snapshot"]:
        with urlopen(Request(f"{api}/events/{event['id']}/snapshot.jpg", headers=headers)) as response:
            picture.write_bytes(response.read())
    print(event["text"] + (f": saved {picture}" if event["snapshot"] else ""))


position = ""
while True:
    try:
        with connect(
            f"{api.replace('http', 'ws', 1)}/events/ws?position={position}", additional_headers=headers
        ) as socket:
            for text in socket:
                event = json.loads(text)
                if event["stream"] == unquote(name) and event["phase"] == "start" and event["kind"] in KINDS:
                    alert(event)
                position = event["position"]
    except (ConnectionError, ConnectionClosed) as error:
        print(f"trying again: {error}", file=sys.stderr)
    time.sleep(2)
