"""From a frame to its fields."""
