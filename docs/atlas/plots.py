"""Plots for pointing: twelve things, some in touching pairs, each with a phrase that has no word to spare.

A plot's kinds and colours are placeholders, which a scene fills in. Things 2n and 2n + 1 may be a pair.
"""

import numpy as np

SCENE = np.array([640, 480])
THINGS, _KINDS, _COLOURS = 12, 4, 3
_RADII = np.array([34, 58])
_SIZE, _COLOUR, _PARTNER, _PARTNERS_COLOUR, _NOUN = 1, 2, 4, 8, 16
_FORMS = np.array([1, 2, 3, 4, 5, 6, 7, 12, 13, 14])
_GAP, _FAR = 12, 56  # Between things that are not a pair; and between those that must not seem to be one.
_OTHER = np.arange(THINGS) ^ 1


def _same(values):
    return values[..., :, None] == values[..., None, :]


def casts(rng, tries=4000):
    """Yields, for ever, each thing's kind, colour, size, whether it is paired, and the words of its phrase."""
    while True:
        counts = rng.integers(_KINDS - 1, _KINDS + 1), _COLOURS, 2
        kind, colour, size = (rng.integers(count, size=(tries, THINGS)) for count in counts)
        paired = np.arange(THINGS) < 2 * rng.integers(4, 6, (tries, 1))
        kept = ~(paired & (kind == kind[:, _OTHER])).any(axis=1) & (size.sum(axis=1) >= 4) & (size.sum(axis=1) <= 6)
        kind, colour, size, paired = kind[kept], colour[kept], size[kept], paired[kept]
        facts = size, colour, *(np.where(paired, x[:, _OTHER], -1) for x in (kind, colour)), kind
        shared = sum(_same(fact).astype(np.int8) << bit for bit, fact in enumerate(facts))
        fitting = np.stack([(shared & words == words).sum(axis=2) for words in range(32)], axis=2)
        good = (fitting[..., _FORMS | _NOUN] == 1) & (paired[..., None] | (_FORMS < _PARTNER))
        for word in 1 << np.arange(5):
            good &= (fitting[..., (_FORMS | _NOUN) & ~word] > 1) | ((_FORMS | _NOUN) & word == 0)
        words = _FORMS[(good * rng.uniform(1, 2, good.shape)).argmax(axis=2)]
        relations, longer = (words >= _PARTNER).sum(axis=1), (words & words - 1 > 0).sum(axis=1)
        for row in np.flatnonzero(good.any(axis=2).all(axis=1) & (abs(relations - 6) <= 1) & (longer >= 5)):
            yield kind[row], colour[row], size[row], paired[row], words[row]


def placed(cast, rng):
    """Rows of x, y, radius, heading, kind, colour and words, or None if it finds no room.

    A pair shares its (x, y), where the two meet. Each lies from there along its heading, in 64ths of a turn, as far as
    its shape demands. A single thing has the heading -1.
    """
    kind, colour, size, paired, words = cast
    radius, gaps = _RADII[size] + rng.integers(-2, 3, THINGS), np.full((THINGS, THINGS), _GAP)
    for meant in np.flatnonzero(words & _PARTNER):

        def like(thing, by_colour, by_size=0):
            alike = (kind == kind[thing]) & ((colour == colour[thing]) | (by_colour == 0))
            return alike & ((size == size[thing]) | (by_size == 0))

        rivals = like(meant, words[meant] & _COLOUR, words[meant] & _SIZE) & (np.arange(THINGS) != meant)
        near = rivals[:, None] & like(meant ^ 1, words[meant] & _PARTNERS_COLOUR)
        gaps[near | near.T] = _FAR

    groups = [[n, n + 1] for n in range(0, paired.sum(), 2)] + [[n] for n in range(paired.sum(), THINGS)]
    spots, headings, done = np.zeros((THINGS, 2), int), np.full(THINGS, -1), []
    ends = np.zeros((THINGS, 2), complex)  # The nearest and the farthest that each thing's centre can be.
    for group in sorted(groups, key=lambda group: -radius[group].sum()):
        darts, heading = rng.integers(0, SCENE, (500, 2)), (rng.integers(64, size=(500, 1)) + np.array([0, 32])) % 64
        ways = (np.exp(2j * np.pi * heading / 64) * radius[group] * (len(group) - 1))[:, : len(group), None]
        own = (darts @ [1, 1j])[:, None, None] + ways * [0.125, 0.92]
        margin = radius[group][:, None] * 0.9
        fits = ((abs(own.real - 320) <= 320 - margin) & (abs(own.imag - 240) <= 240 - margin)).all(axis=(1, 2))
        needed = (radius[group][:, None] + radius[done] + gaps[group][:, done])[:, None, :, None]
        fits &= (abs(own[..., None, None] - ends[done]) >= needed).all(axis=(1, 2, 3, 4))
        # Even things are in one layer and odd ones in the other, and the squares round those of a layer may not meet.
        offsets = own[..., None, None] - ends[done]
        span = (radius[group][:, None] + radius[done] + 3)[None]
        is_clear = [(side * x).min(axis=(2, 4)) >= span for x in (offsets.real, offsets.imag) for side in (-1, 1)]
        fits &= (np.any(is_clear, axis=0) | (np.add.outer(group, done) % 2 == 1)).all(axis=(1, 2))
        if not fits.any():
            return None
        first = fits.argmax()
        spots[group], ends[group], done = darts[first], own[first], done + group
        headings[group] = heading[first] if len(group) == 2 else -1
    return np.array([*spots.T, radius, headings, kind, colour, words], np.int16)


def plots(count, rng):
    found, source = [], casts(rng)
    while len(found) < count:
        cast = next(source)
        found += next(([plot] for plot in (placed(cast, rng) for _ in range(40)) if plot is not None), [])
    return np.stack(found)
