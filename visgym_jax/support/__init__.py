"""Files, folders, hashes and validation. They know nothing of tasks."""
