"""What all tasks share: actions, episodes, step counting, limits and resets."""
