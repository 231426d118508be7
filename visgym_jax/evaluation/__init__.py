"""Runs a player over tasks, stores each episode, and reports on the results."""
