"""Everything in words: instructions, feedback, ASCII views, and actions to and from text."""
