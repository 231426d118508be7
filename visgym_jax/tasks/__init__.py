"""A module per task: options, state, generation and rules."""
