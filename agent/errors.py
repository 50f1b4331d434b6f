"""Errors that a caller may need to tell apart without importing PyTorch."""


class CaptureFailed(RuntimeError):
    """A CUDA graph could not be captured, which leaves the device's streams and the optimiser in doubt.

    Start a new process, and give its agent `plain=True`.
    """
