"""Devices, and the ways to run a step on them: plain, and faster. The only place for private torch names."""
