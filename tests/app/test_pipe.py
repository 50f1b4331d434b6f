"""The hop between the server and a worker's process."""

import pickle
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ownflow.app.worker.process import _Pipe

MESSAGE = {"flow": np.arange(300_000, dtype=np.float32), "seq": 7}
PICKLED = pickle.dumps(MESSAGE, protocol=5)


@given(st.integers(0, len(PICKLED) - 1) | st.integers(0, 300))
def test_a_sender_that_dies_within_a_message_reads_as_gone_after_its_whole_ones(cut):
    near, far = socket.socketpair()

    def send():
        with far:
            far.sendall(PICKLED + PICKLED[:cut])

    with ThreadPoolExecutor(1) as sender, closing(_Pipe(near)) as pipe:
        sender.submit(send)
        np.testing.assert_equal(pipe.receive(), MESSAGE)
        with pytest.raises(EOFError):
            pipe.receive()
