"""The best player that gets everything but the picture. What it wins is the floor of a task's scores."""
