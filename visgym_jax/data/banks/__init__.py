"""A data set as a task sees it: a catalog of all items on the host, and a window of them on the device."""
