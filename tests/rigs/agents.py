"""Agents for tests that need a click, and not its exact outline."""

from ownflow.agent import Agent


def rough_agent(**options):
    """On the CPU, with the trunk and without the click model, which takes seconds to load and to answer."""
    agent = Agent("cpu", **options)
    agent._asker.usable = False
    return agent
