"""Photos with labelled objects, for counting and pointing: LVIS, RefCOCO+, and the generated defaults."""
