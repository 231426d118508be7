"""Banks of the data that instances are made from: loaders, a disk cache, and the generated defaults.

Stored episodes name generated items, so those must not change. All draws here are therefore from `RandomState`, whose
streams NumPy has frozen, and not from `Generator`.
"""
