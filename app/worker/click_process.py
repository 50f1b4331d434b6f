"""The click model's process. It reads pickled questions from its input until that ends, and writes a reply to each.

A question of None only fetches the model's files. A reply is the answer's bytes, or text that says why there is none.
"""

import os
import pickle
import signal
import sys
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from ownflow.agent.pretrained import CLICK_MODEL, ModelMissing, locate

if TYPE_CHECKING:
    from ownflow.agent.models.sam import ClickModel


@cache
def _model(folder: str | None, device: str) -> ClickModel:
    from ownflow.agent.models.sam import ClickModel

    from .cores import take_share
    from .messages import Controls

    take_share(Controls(sharers=2))  # The learners go on meanwhile.
    return ClickModel(folder, device)


def _reply(question: bytes | None, folder: str | None, device: str) -> bytes | str:
    try:
        locate(CLICK_MODEL, folder)
        return b"" if question is None else _model(folder, device).answer(question)
    except ModelMissing as error:
        return str(error)
    except Exception as error:  # Clicks still work without it.
        return f"the model for outlining a click failed with {type(error).__name__}: {error!s:.200}".partition("\n")[0]


def _main(device: str, folder: str | None = None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The server ends us.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What a library prints must not get among them.
    with suppress(EOFError, BrokenPipeError), replies:
        while True:
            pickle.dump(_reply(pickle.load(sys.stdin.buffer), folder, device), replies)
            replies.flush()


if __name__ == "__main__":
    _main(*sys.argv[1:])
