"""`python -m ownflow.app` is the `ownflow` command."""

from .cli import main

main()
