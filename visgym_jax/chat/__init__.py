"""Episodes as conversations with a language model."""
