"""What the service refuses, each far above real use. `docs/deployment.md` lists them."""

MIB = 1 << 20

JSON_BYTES = 64 << 10
CHECKPOINT_BYTES = 512 * MIB
SOCKET_MESSAGE_BYTES = 32 * MIB  # An 8K JPEG from a browser's camera passes.
SOCKET_TEXT_CHARACTERS = 4096
NAME_CHARACTERS = 64

# A request may refer to the frames of the last seconds, or of a viewer's timeline, as far as the bytes allow.
HISTORY_SECONDS = 12.0
HISTORY_FRAMES = 2400
TIMELINE_FRAMES = 300
HISTORY_BYTES = 300 * MIB  # At 320×240. It grows with the pixels.
HISTORY_MOST_BYTES = 1200 * MIB
HOLDS = 8
