"""From motion to things: regions, tracks and contacts."""
