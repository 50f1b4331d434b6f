"""What is remembered, and how samples are made of it."""
