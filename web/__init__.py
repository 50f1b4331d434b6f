"""The browser viewer, shipped as static files."""
