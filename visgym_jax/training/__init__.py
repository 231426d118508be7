"""PPO from pixels, and its policies. They need the extra `train`."""
