"""The server's side of each stream: keeping its worker alive, its state saved and its clients fed."""
