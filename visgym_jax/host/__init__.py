"""Episodes that are driven from Python. Chat, Gymnasium, the adapters, evaluation and demonstrations play these."""
