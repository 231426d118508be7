"""The words that the tasks with dots share."""

FRACTIONS = "x runs from 0 at the left edge to 1 at the right, and y from 0 at the top to 1 at the bottom."
