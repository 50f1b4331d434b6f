"""Measurements of the learner beside its baselines. Run each as `python -m benchmarks.NAME`."""
