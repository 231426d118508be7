"""The data that instances are made from: users' files, and the generated defaults in `scenes`."""
