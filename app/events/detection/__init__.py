"""From what the agent says of each frame to events that start and end."""
