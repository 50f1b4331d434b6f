"""What the service refuses, each far above real use. `docs/deployment.md` lists them."""

MIB = 1 << 20

JSON_BYTES = 64 << 10
CHECKPOINT_BYTES = 512 * MIB
SOCKET_MESSAGE_BYTES = 32 * MIB  # An 8K JPEG from a browser's camera passes.
SOCKET_TEXT_CHARACTERS = 4096
NAME_CHARACTERS = 64

# A click may refer to any frame of the last seconds, or to one of a few that were held.
HISTORY_SECONDS = 12.0
HISTORY_FRAMES = 2400  # Each takes about 350 kB, whatever its size.
HOLDS = 8
