"""Arrangements of spots for counting: discs of varied size that overlap, but leave most of each other in sight."""

import numpy as np

SCENE = np.array([640, 480])
CAPACITIES = (7, 11, 17, 23, 31, 41, 47, 53, 61, 71, 79, 89, 113, 149)
_LAYER = 32
_CORE = 0.45  # The share of its radius within which no disc is covered.
_MOST_COVERED = 0.4  # Of its area.


def _lens(gap, first, second):
    """The area that two discs share."""

    def segment(own, other):
        angle = 2 * np.arccos(np.clip((gap**2 + own**2 - other**2) / (2 * gap * own + 1e-9), -1, 1))
        return own**2 * (angle - np.sin(angle)) / 2

    return segment(first, second) + segment(second, first)


def crowd(count, rng):
    """Rows of x, y, radius and a number below `count`. There is a column for each place in each layer, 0 if unused."""
    layers = max(3, -(-count // _LAYER))
    radii = np.sort((2.3 if count < 60 else 2.0) ** rng.uniform(size=count))[::-1]
    radii = np.minimum(radii * np.sqrt(min(1.0, 0.5 + count / 60) * SCENE.prod() / np.pi / (radii**2).sum()), 100)
    spots, covered = np.zeros((0, 4), int), np.zeros(0)
    while len(spots) < count:
        radius = round(radii[len(spots)])
        darts = rng.integers(radius * 7 // 8, SCENE - radius * 7 // 8, (160, 2))
        layer, others = rng.integers(layers, size=(len(darts), 1)), spots[:, 2]
        apart = abs(darts[:, None] - spots[:, :2])
        gap, is_over = np.hypot(*apart.T).T, layer > spots[:, 3]
        clear = gap >= np.where(is_over, radius + _CORE * others, others + _CORE * radius)
        clear &= np.where(layer == spots[:, 3], apart.max(axis=2) > radius + others, gap >= 0.68 * (radius + others))
        lens = _lens(gap, radius, others)
        under, own = covered + lens * is_over / (np.pi * others**2), (lens * ~is_over).sum(1) / (np.pi * radius**2)
        fits = (clear & (under <= _MOST_COVERED)).all(axis=1) & (own <= _MOST_COVERED)
        fits &= (layer == spots[:, 3]).sum(axis=1) < _LAYER
        if not fits.any():
            radii[len(spots)] *= 0.995
            if radii[len(spots)] < 0.85 * radii[-1] or radii[len(spots)] < 14:
                return crowd(count, rng)
            continue
        first = fits.argmax()
        spots = np.vstack([spots, [*darts[first], radius, layer[first, 0]]])
        covered = np.append(under[first], own[first])

    table, numbers = np.zeros((5, _LAYER, 4), np.int16), rng.permutation(count)
    for layer in range(layers):
        own = spots[:, 3] == layer
        table[layer, : own.sum()] = np.column_stack([spots[own, :3], numbers[own]])
    return table.reshape(-1, 4).T
