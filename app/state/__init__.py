"""The state folder. Only the server writes it, so no two workers can ever write one stream's state."""
