"""Banks of the data that instances are made from: loaders, a disk cache, and the generated defaults."""
