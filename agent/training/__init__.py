"""The objective, the schedule and the optimiser."""
