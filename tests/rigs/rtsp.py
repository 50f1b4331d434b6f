"""A real camera on loopback: MediaMTX serves what ffmpeg publishes.

with RtspServer(tmp_path) as server:
    camera = server.publish(make_clip(tmp_path / "clip.mp4"))  # A Popen: signal it to make faults.
    read(server.url())
"""

import json
import socket
import subprocess
from urllib.parse import quote

import trustme

from tests.rigs.waiting import free_port, wait_until

FFMPEG = ["ffmpeg", "-nostdin", "-loglevel", "error", "-y"]
H264 = "-c:v libx264 -preset ultrafast -tune zerolatency -g 15 -pix_fmt yuv420p"
H265 = "-c:v libx265 -preset ultrafast -tune zerolatency -x265-params log-level=none:keyint=15:open-gop=0"


def ffmpeg(*arguments):
    """Strings are split at spaces; paths are passed whole."""
    words = [w for a in arguments for w in (a.split() if isinstance(a, str) else [str(a)])]
    subprocess.run([*FFMPEG, *words], check=True, timeout=120)


def make_clip(path, size="160x120", seconds=2, rate=30, encoding=H264):
    """A colourful test pattern with moving parts."""
    ffmpeg(f"-f lavfi -i testsrc2=size={size}:rate={rate}:duration={seconds}", encoding, path)
    return path


class RtspServer:
    """`login` is the (user, password) that readers need. `hls` adds HLS, and `udp` offers RTSP over UDP alone.

    `tls` adds RTSPS and puts HLS on HTTPS, with a certificate from `self.authority`.
    """

    def __init__(self, folder, login=None, tls=False, hls=False, udp=False):
        self.authority, self._transport = trustme.CA(), "udp" if udp else "tcp"
        self.port, self.tls_port, self.hls_port = free_port(), free_port(), free_port()
        self.process = None
        self._folder, self._login, self._publishers = folder, login, []
        self._log = folder / f"mediamtx-{self.port}.log"
        reader = {"user": login[0], "pass": login[1]} if login else {"user": "any"}
        self._config = {
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": [self._transport],
            "rtmp": False,
            "webrtc": False,
            "srt": False,
            "hls": hls,
            "hlsAddress": f"127.0.0.1:{self.hls_port}",
            "hlsVariant": "mpegts",
            "hlsAlwaysRemux": True,
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {**reader, "permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": None},
        }
        if tls:
            pem = str(folder / "camera.pem")
            self.authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
            self._config |= {
                "rtspEncryption": "optional",
                "rtspsAddress": f"127.0.0.1:{self.tls_port}",
                "rtspServerKey": pem,
                "rtspServerCert": pem,
                "hlsEncryption": True,
                "hlsServerKey": pem,
                "hlsServerCert": pem,
            }
        if udp:
            even = free_port() & ~1
            self._config |= {"rtpAddress": f"127.0.0.1:{even}", "rtcpAddress": f"127.0.0.1:{even + 1}"}

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        """May follow `stop`, and listens on the same ports again."""
        config = self._log.with_suffix(".yml")
        config.write_text(json.dumps(self._config))
        with self._log.open("w") as log:
            self.process = subprocess.Popen(["mediamtx", config], stdout=log, stderr=log, cwd=self._folder)
        wait_until(self._listens, "MediaMTX to listen")
        return self

    def stop(self):
        """Kills the server and every publisher, even those that are frozen."""
        for process in filter(None, [*self._publishers, self.process]):
            process.kill()
            process.wait()
        self._publishers, self.process = [], None

    def url(self, path="cam"):
        login = "{}:{}@".format(*(quote(part, safe="") for part in self._login)) if self._login else ""
        return f"rtsp://{login}127.0.0.1:{self.port}/{path}"

    def publish(self, clip, path="cam", encoding="-c copy"):
        """Loops `clip` in real time, and returns once it can be read. Copying costs almost no CPU."""
        published = f"is publishing to path '{path}'"
        before = self._log.read_text().count(published)
        target = f"-f rtsp -rtsp_transport {self._transport} rtsp://127.0.0.1:{self.port}/{path}"
        command = [*FFMPEG, "-re", "-stream_loop", "-1", "-i", str(clip), *encoding.split(), *target.split()]
        self._publishers.append(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        wait_until(lambda: self._log.read_text().count(published) > before, f"ffmpeg to publish {path}")
        return self._publishers[-1]

    def _listens(self):
        assert self.process.poll() is None, self._log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
