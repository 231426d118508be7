"""The generated items of earlier releases. Stored episodes name them, so what these modules draw must not change.

All draws are from `RandomState`, whose streams NumPy has frozen, and not from `Generator`.
"""
