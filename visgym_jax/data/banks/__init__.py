"""Files as a task sees them: a `Dataset` on the host, and a bank of some or all of its items on the device."""
