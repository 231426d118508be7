"""PPO from pixels. It needs the extra `train`."""
