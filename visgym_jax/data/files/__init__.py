"""The user's files and our own: finding and naming them, noticing copies, and caching what was decoded."""
