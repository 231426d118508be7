"""A module per task: from a state to a scene, and through a kernel to a frame."""
