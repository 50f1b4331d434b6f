"""Generated scenes whose flow, masks and contacts are known."""
