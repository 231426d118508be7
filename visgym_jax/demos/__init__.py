"""Solver demonstrations, as chat transcripts for fine-tuning."""
