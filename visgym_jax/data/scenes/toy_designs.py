"""The designs of toys. Each is built many times, with other proportions and parts. Any change here changes toys."""

import random
from typing import TypeVar

from visgym_jax.data.scenes.toy_parts import (
    BARREL,
    BELT,
    BLOCK,
    BULLET,
    CONE,
    CREAM,
    DOME,
    DRUM,
    EGG,
    EXTRA,
    HORN,
    INK,
    LEFT,
    MAIN,
    PAIR,
    PLAIN,
    RIGHT,
    RIM,
    SECOND,
    SIDES,
    SPOOL,
    TIP,
    TRIM,
    TUB,
    Solid,
    axle,
    eyes,
    legs,
    lump,
    rod,
    wheels,
)

T = TypeVar("T")


class Dice(random.Random):
    """Both methods rest on `random` alone, whose sequence Python promises to keep."""

    def span(self, low: float, high: float) -> float:
        return low + (high - low) * self.random()

    def of(self, *options: T) -> T:
        return options[int(len(options) * self.random())]


def duck(d: Dice) -> list[Solid]:
    x, z, spread = d.span(0.45, 0.7), d.span(0.6, 1.0), d.span(0.6, 1.0)
    return [
        lump(EGG, (0, 0, 0), (0.85, 0.6, 0.52), MAIN, d.of(PLAIN, (-1, 0, 0.45))),
        rod(DRUM, (0.4, 0, 0.1), (x, 0, z), 0.2, MAIN, d.of(PLAIN, BELT)),
        lump(EGG, (x, 0, z), 0.39, d.of(MAIN, SECOND)),
        eyes(x + 0.17, z + 0.12, 0.4),
        rod(d.of(BULLET, CONE), (x + 0.2, 0, z - 0.08), (x + d.span(0.7, 0.9), 0, z - 0.12), (0.26, 0.14), TRIM),
        rod(CONE, (-0.5, 0, 0.05), (-1.15, 0, d.span(0.3, 0.7)), 0.33, MAIN, TIP),
        *(rod(BULLET, (0.3, s * 0.4, 0.05), (-0.55, s * spread, 0.2), (0.16, 0.33), paint) for s, paint in SIDES),
        *(lump(BLOCK, (0.25, s * 0.26, -0.49), (0.34, 0.17, 0.08), TRIM) for s, _ in SIDES),
    ]


def elephant(d: Dice) -> list[Solid]:
    ear = d.span(0.28, 0.42)
    return [
        lump(EGG, (0, 0, 0.1), (0.8, 0.58, 0.58), MAIN, d.of(PLAIN, TIP)),
        lump(EGG, (0.8, 0, 0.42), 0.46, MAIN),
        eyes(1.03, 0.56, 0.43),
        rod(TUB, (1.05, 0, 0.3), d.of((1.5, 0, -0.5), (1.8, 0, 0.2), (1.7, 0, 0.8)), 0.21, MAIN, d.of(TIP, PAIR)),
        *(rod(BLOCK, (0.75, s * 0.3, 0.5), (0.6, s * (0.6 + ear), 0.55), (0.06, ear), SECOND) for s, _ in SIDES),
        rod(BLOCK, (-0.7, 0, 0.25), (-1.1, 0, d.span(-0.2, 0.5)), 0.08, TRIM),
        *legs(0.4, 0.35, d.span(0.7, 0.95), 0.21, d.of(PLAIN, (1, 0, 0.3))),
    ]


def giraffe(d: Dice) -> list[Solid]:
    """With a short neck, it is a horse."""
    x, z, stripes = d.span(0.65, 0.9), d.span(0.7, 1.35), d.of(PLAIN, PAIR, PAIR)
    return [
        rod(EGG, (-0.8, 0, 0.05), (0.8, 0, 0.05), 0.43, MAIN, stripes),
        rod(TUB, (0.4, 0, 0.1), (x, 0, z), 0.26, MAIN, stripes),
        rod(EGG, (x - 0.28, 0, z + 0.12), (x + 0.68, 0, z - d.span(0, 0.3)), 0.28, d.of(MAIN, SECOND), TIP),
        eyes(x + 0.14, z + 0.12, 0.34),
        *(rod(BLOCK, (x - 0.05, s * 0.1, z), (x - 0.15, s * 0.3, z + 0.55), 0.07, TRIM) for s, _ in SIDES),
        rod(BLOCK, (-0.7, 0, 0.15), (-1.15, 0, d.span(-0.4, 0.4)), 0.1, EXTRA),
        *legs(0.45, 0.28, d.span(0.75, 1.05), 0.14, (1, 0, 0.3)),
    ]


def dog(d: Dice) -> list[Solid]:
    x, ear = d.span(0.65, 0.95), d.of((0.62, 0.15), (0.38, 1.15))
    return [
        rod(EGG, (-x - 0.1, 0, 0.05), (x + 0.1, 0, 0.05), 0.45, MAIN, d.of(PLAIN, BELT, RIM)),
        lump(EGG, (x, 0, 0.52), 0.43, d.of(MAIN, SECOND)),
        eyes(x + 0.22, 0.67, 0.4),
        rod(BULLET, (x + 0.15, 0, 0.42), (x + d.span(0.7, 0.95), 0, 0.38), 0.25, CREAM, (1, 0, 0.35)),
        *(rod(BLOCK, (x - 0.08, s * 0.28, 0.78), (x - 0.12, s * ear[0], ear[1]), (0.07, 0.16), TRIM) for s, _ in SIDES),
        rod(BLOCK, (0.1 - x, 0, 0.15), (-x - 0.35, 0, d.span(0.4, 0.9)), 0.09, EXTRA, TIP),
        *legs(x * 0.58, 0.3, d.span(0.55, 0.85), 0.16, d.of(PLAIN, TIP)),
    ]


def turtle(d: Dice) -> list[Solid]:
    x, z, sweep = d.span(1.0, 1.2), d.span(0.1, 0.45), d.span(0.3, 0.85)
    return [
        rod(DOME, (0, 0, -0.1), (0, 0, d.span(0.5, 0.8)), (0.72, 0.85), MAIN, d.of(PAIR, BELT, (-1, 0, 0.4))),
        rod(EGG, (0.45, 0, 0), (x + 0.4, 0, z + 0.05), 0.3, SECOND),
        eyes(x + 0.08, z + 0.06, 0.32),
        lump(EGG, (0, 0, -0.1), (0.72, 0.58, 0.2), TRIM),
        rod(BLOCK, (-0.7, 0, -0.05), (-1.2, 0, -0.1), 0.08, SECOND),
        *(
            rod(BULLET, (a, s * 0.4, -0.08), (b, s * wide, -0.3), (0.25, 0.16), paint)
            for a, b, wide in ((0.35, sweep, 1.15), (-0.4, -0.85, 0.85))
            for s, paint in SIDES
        ),
    ]


def fish(d: Dice) -> list[Solid]:
    wide, tall = d.span(0.33, 0.5), d.span(0.5, 0.75)
    return [
        rod(EGG, (-0.9, 0, 0), (0.9, 0, 0), (wide, tall), MAIN, d.of(PAIR, BELT, (-0.2, 0.3, 0.12))),
        eyes(0.52, 0.17, wide + 0.02),
        rod(HORN, (-0.65, 0, 0), (-1.35, 0, 0), d.of((0.14, 0.6), (0.14, 0.6), (0.65, 0.14)), SECOND, d.of(PLAIN, RIM)),
        rod(CONE, (0.1, 0, tall - 0.2), (d.span(-0.5, -0.2), 0, tall + 0.5), (0.13, 0.45), TRIM),
        rod(BARREL, (0.75, 0, -0.08), (1.0, 0, -0.1), 0.19, EXTRA),
        *(rod(HORN, (0.25, s * 0.2, -0.15), (-0.1, s * (wide + 0.42), -0.4), (0.3, 0.12), paint) for s, paint in SIDES),
    ]


def snail(d: Dice) -> list[Solid]:
    shell, z = d.span(0.55, 0.75), d.span(0.35, 0.65)
    tips = [((0.95, s * 0.36, z + 0.6), paint) for s, paint in SIDES]
    return [
        rod(BULLET, (0.75, 0, -0.2), (-1.25, 0, -0.25), (0.4, 0.24), MAIN),
        axle(d.of(EGG, BARREL), -0.2, shell - 0.2, 0.45, shell, SECOND, (0, 0.75, 0.1)),
        rod(BULLET, (0.6, 0, -0.3), (0.9, 0, z + 0.2), 0.33, MAIN, d.of(PLAIN, BELT)),
        *(rod(BLOCK, (0.82, 0, z - 0.1), tip, 0.07, TRIM) for tip, _ in tips),
        *wheels(d.span(-0.4, 0.3), -0.35, 0.5, 0.3),
        *(lump(EGG, tip, 0.2, paint) for tip, paint in tips),
    ]


def bee(d: Dice) -> list[Solid]:
    span, z = d.span(0.9, 1.25), d.span(0.5, 1.0)
    return [
        rod(EGG, (-0.95, 0, -0.1), (0.55, 0, 0), d.span(0.45, 0.58), MAIN, (0, 0.32, 0.15)),
        lump(EGG, (0.72, 0, 0.1), 0.4, SECOND),
        eyes(0.92, 0.2, 0.4),
        rod(CONE, (-0.8, 0, -0.1), (-1.35, 0, -0.25), 0.2, TRIM),
        *(rod(EGG, (0.15, s * 0.1, 0.25), (-0.3, s * span, z), (0.38, 0.1), paint, TIP) for s, paint in SIDES),
        *(rod(BLOCK, (0.75, s * 0.1, 0.35), (1.0, s * 0.3, 0.85), 0.055, INK) for s, _ in SIDES),
    ]


def teddy(d: Dice) -> list[Solid]:
    """With long ears, it is a rabbit."""
    foot, ear = d.of((0.8, -0.6), (0.1, -1.15)), d.of((0.45, 1.35), (0.35, 1.8))
    return [
        lump(EGG, (0, 0, -0.05), (0.48, 0.52, 0.62), d.of(MAIN, SECOND), d.of(PLAIN, BELT, PAIR)),
        lump(EGG, (0.05, 0, 0.78), 0.46, MAIN),
        eyes(0.35, 0.88, 0.36),
        rod(BULLET, (0.3, 0, 0.68), (0.72, 0, 0.66), 0.21, CREAM, (1, 0, 0.4)),
        *(rod(BLOCK, (0, s * 0.2, 1.0), (-0.05, s * ear[0], ear[1]), (0.15, 0.08), TRIM) for s, _ in SIDES),
        *(rod(BULLET, (0, s * 0.3, 0.25), (0.3, s * 1.05, d.span(-0.2, 0.8)), 0.22, paint) for s, paint in SIDES),
        *(
            rod(BARREL, (0, s * 0.2, -0.4), (foot[0], s * 0.5, foot[1]), 0.25, paint, (1, 0, 0.15))
            for s, paint in SIDES
        ),
    ]


def snowman(d: Dice) -> list[Solid]:
    lean = d.span(-0.25, 0.25)
    return [
        lump(EGG, (0, 0, -0.35), d.span(0.58, 0.7), d.of(CREAM, MAIN), d.of(PLAIN, BELT)),
        lump(EGG, (0, 0, 0.55), 0.45, CREAM),
        eyes(0.3, 0.68, 0.35),
        lump(BARREL, (0, 0, 0.2), (0.48, 0.48, 0.11), SECOND),
        rod(CONE, (0.3, 0, 0.52), (d.span(0.85, 1.1), 0, 0.5), 0.17, TRIM),
        rod(d.of(CONE, SPOOL, TUB), (0, 0, 0.85), (-0.1, lean, d.span(1.3, 1.55)), 0.38, EXTRA, d.of(BELT, RIM)),
        *(rod(DRUM, (0, s * 0.3, -0.15), (0.15, s * 1.1, d.span(-0.2, 0.6)), 0.13, paint) for s, paint in SIDES),
        *(lump(BLOCK, (0.35, s * 0.28, -0.92), (0.38, 0.17, 0.12), paint) for s, paint in SIDES),
    ]


def robot(d: Dice) -> list[Solid]:
    wide, foot = d.span(0.42, 0.58), d.span(0.95, 1.25)
    return [
        lump(d.of(BLOCK, BLOCK, BARREL), (0, 0, 0), (0.38, wide, 0.5), MAIN, d.of(BELT, RIM, PLAIN)),
        lump(BLOCK, (0.03, 0, 0.77), (0.3, d.span(0.32, 0.4), 0.31), SECOND),
        lump(BLOCK, (-0.45, 0, 0.05), (0.18, 0.3, 0.33), EXTRA),
        *(rod(EGG, (0.15, s * 0.17, 0.84), (0.46, s * 0.17, 0.84), 0.14, CREAM, (1, 0, 0.3)) for s, _ in SIDES),
        lump(EGG, (0, 0, 1.2), (0.13, 0.13, 0.22), TRIM),
        *(
            rod(
                DRUM,
                (0, s * (wide - 0.12), 0.3),
                (d.span(0, 0.7), s * (wide + 0.45), d.span(-0.4, 0.9)),
                0.16,
                paint,
                TIP,
            )
            for s, paint in SIDES
        ),
        *(rod(HORN, (0, s * 0.22, -0.3), (d.span(-0.3, 0.4), s * 0.35, -foot), 0.28, paint) for s, paint in SIDES),
    ]


def car(d: Dice) -> list[Solid]:
    cabin, x, wheel = d.span(0.38, 0.6), d.span(-0.3, -0.1), d.span(0.3, 0.42)
    return [
        lump(BLOCK, (0, 0, 0), (1.0, 0.48, 0.22), MAIN),
        lump(d.of(BLOCK, TUB), (x, 0, 0.44), (cabin, 0.43, 0.24), SECOND, (0, 0, 0.5)),
        lump(BLOCK, (-0.98, 0, d.of(0.3, -0.12)), (0.13, 0.56, 0.12), TRIM),
        *(lump(EGG, (0.92, s * 0.28, 0.12), 0.22, EXTRA) for s, _ in SIDES),
        lump(EGG, (0.8, 0, -0.2), (0.32, 0.25, 0.14), TRIM),
        *wheels(0.58, -0.22, 0.56, wheel),
        *wheels(-0.55, -0.22, 0.56, wheel),
    ]


def truck(d: Dice) -> list[Solid]:
    load = d.span(0.3, 0.5)
    return [
        lump(BLOCK, (0, 0, -0.08), (1.05, 0.42, 0.13), TRIM),
        lump(BLOCK, (0.72, 0, 0.38), (0.3, 0.45, 0.38), MAIN, (0.4, 0, 0.32)),
        rod(d.of(BLOCK, DRUM, BARREL), (0.35, 0, load), (-1.1, 0, load), (0.5, load), SECOND, d.of(PLAIN, BELT, PAIR)),
        lump(EGG, (0.72, 0, 0.8), 0.16, EXTRA),
        lump(EGG, (0.85, 0, -0.15), (0.35, 0.26, 0.18), EXTRA),
        *wheels(0.65, -0.3, 0.52, 0.33),
        *wheels(d.span(-0.7, -0.45), -0.3, 0.52, 0.33),
    ]


def tractor(d: Dice) -> list[Solid]:
    wheel = d.span(0.52, 0.68)
    return [
        lump(BLOCK, (0.3, 0, 0.05), (0.72, 0.3, 0.27), MAIN, d.of(PLAIN, BELT)),
        lump(BLOCK, (-0.45, 0, 0.45), (0.35, 0.37, d.span(0.4, 0.55)), SECOND, (0.5, 0, 0.28)),
        lump(d.of(DRUM, HORN), (0.65, 0.1, 0.58), (0.14, 0.14, 0.32), TRIM),
        d.of(lump(EGG, (1.02, 0, 0.1), 0.2, EXTRA), lump(BLOCK, (1.08, 0, -0.15), (0.1, 0.6, 0.25), EXTRA)),
        *wheels(0.68, -0.3, 0.45, 0.3),
        *wheels(-0.5, wheel - 0.6, 0.52, wheel),
    ]


def train(d: Dice) -> list[Solid]:
    return [
        rod(DRUM, (-0.3, 0, 0.25), (0.9, 0, 0.25), d.span(0.33, 0.42), MAIN, d.of(PAIR, TIP, BELT)),
        lump(BLOCK, (-0.6, 0, 0.42), (0.35, 0.45, 0.5), SECOND, (0.4, 0, 0.25)),
        *(lump(BLOCK, (0, s * 0.25, -0.15), (1.0, 0.25, 0.1), paint) for s, paint in SIDES),
        rod(d.of(HORN, SPOOL), (0.55, 0, 0.5), (0.55, 0, d.span(1.0, 1.25)), 0.26, TRIM),
        lump(EGG, (0.92, 0, 0.25), 0.2, EXTRA),
        lump(EGG, (0.05, 0, 0.62), 0.18, EXTRA),
        axle(SPOOL, 0.6, -0.35, 0.62, 0.3, INK, (0, 1, 0.05)),
        *wheels(-0.5, -0.2, 0.58, d.span(0.4, 0.5)),
    ]


def plane(d: Dice) -> list[Solid]:
    span, sweep, chord, turn = d.span(1.0, 1.3), d.span(-0.4, 0.2), d.span(0.24, 0.34), d.span(-0.4, 0.4)
    return [
        rod(EGG, (-1.2, 0, 0.05), (1.05, 0, 0), d.span(0.33, 0.42), MAIN, d.of(PLAIN, RIM, (-0.4, 0, 0.12))),
        *(rod(BLOCK, (0.25, 0, -0.05), (sweep, s * span, 0.08), (chord, 0.06), paint, RIM) for s, paint in SIDES),
        lump(EGG, (0.35, 0, 0.3), (0.36, 0.22, 0.24), SECOND),
        rod(TUB, (-0.85, 0, 0.05), (-1.1, 0, 0.75), (0.08, 0.27), TRIM),
        axle(EGG, -0.95, 0.1, 0.6, (0.22, 0.08), TRIM),
        rod(BLOCK, (0.99, -0.5, -turn), (0.99, 0.5, turn), (0.05, 0.11), EXTRA),
        *(lump(EGG, (0.25, s * 0.24, -0.34), (0.22, 0.11, 0.22), INK) for s, _ in SIDES),
    ]


def helicopter(d: Dice) -> list[Solid]:
    x, y = d.span(0.4, 0.9), d.span(0.5, 0.9)
    return [
        rod(EGG, (-0.55, 0, 0), (0.95, 0, 0), d.span(0.45, 0.55), MAIN, (1, 0, 0.55)),
        rod(CONE, (-0.3, 0, 0.1), (-1.5, 0, 0.3), 0.3, MAIN, d.of(PLAIN, BELT)),
        rod(DRUM, (-1.3, 0.02, 0.3), (-1.3, 0.16, 0.3), 0.3, TRIM),
        lump(TUB, (0.1, 0, 0.6), (0.2, 0.2, 0.24), EXTRA),
        rod(BLOCK, (0.1 - x, -y, 0.72), (0.1 + x, y, 0.72), (0.13, 0.04), SECOND, (0, 1, 0.2)),
        rod(BLOCK, (0.1 + y, -x, 0.74), (0.1 - y, x, 0.74), (0.13, 0.04), SECOND),
        *(rod(BULLET, (-0.4, s * 0.36, -0.4), (0.95, s * 0.36, -0.4), 0.18, paint) for s, paint in SIDES),
    ]


def boat(d: Dice) -> list[Solid]:
    top = d.span(1.2, 1.6)
    sails = [
        lump(DRUM, (0.1, 0, top / 2 - 0.05), (0.07, 0.07, top / 2 + 0.05), TRIM),
        rod(CONE, (-0.35, 0, 0.2), (-0.1, 0, top), (0.1, 0.55), SECOND, d.of(BELT, PAIR)),
        rod(CONE, (0.6, 0, -0.08), (0.25, 0, top - 0.3), (0.1, 0.36), EXTRA),
    ]
    funnels = [
        lump(BLOCK, (-0.15, 0, 0.2), (0.55, 0.33, 0.26), SECOND, (0.2, 0, 0.3)),
        *(
            rod(DRUM, (x, 0, 0.4), (x - 0.1, 0, top - 0.45), 0.19, paint, RIM)
            for x, paint in ((0.15, TRIM), (-0.4, EXTRA))
        ),
    ]
    return [
        rod(DOME, (0, 0, 0), (0, 0, -d.span(0.5, 0.65)), (0.55, 1.15), MAIN, (-0.6, 0, 0.15)),
        lump(BLOCK, (-0.95, 0, -0.35), (0.22, 0.06, 0.28), TRIM),
        rod(BLOCK, (0.35, 0, -0.3), (0.15, 0, -0.85), (0.11, 0.3), EXTRA),
        *(lump(EGG, (0.25, s * 0.5, -0.18), (0.36, 0.18, 0.25), paint) for s, paint in SIDES),
        *d.of(sails, funnels),
    ]


def rocket(d: Dice) -> list[Solid]:
    radius, spread = d.span(0.42, 0.52), d.span(0.65, 0.85)
    fins = (-1, 0, TRIM), (0.5, 0.87, EXTRA), (0.5, -0.87, SECOND)
    return [
        lump(BARREL, (0, 0, 0), (radius, radius, 0.7), MAIN, d.of(PLAIN, (-0.45, 0, 0.15))),
        rod(d.of(CONE, DOME), (0, 0, 0.65), (0, 0, d.span(1.15, 1.4)), radius * 0.82, SECOND),
        rod(EGG, (0.1, 0, 0.2), (radius + 0.2, 0, 0.2), 0.26, CREAM, (1, 0, 0.3)),
        rod(HORN, (0, 0, -0.6), (0, 0, -1.0), 0.32, TRIM),
        *(lump(BULLET, (-0.25, s * radius, -0.05), (0.25, 0.25, 0.55), paint) for s, paint in SIDES),
        *(rod(BLOCK, (x * 0.3, y * 0.3, -0.3), (x * spread, y * spread, -1.0), 0.13, paint) for x, y, paint in fins),
    ]


def teapot(d: Dice) -> list[Solid]:
    tall, out = d.span(0.45, 0.62), d.span(1.05, 1.2)
    return [
        lump(d.of(BARREL, TUB), (0, 0, 0), (0.7, 0.7, tall), MAIN, d.of(BELT, PAIR, RIM)),
        lump(DOME, (0, 0, tall + 0.1), (0.46, 0.46, 0.14), SECOND),
        lump(EGG, (0, 0, tall + 0.33), 0.16, TRIM),
        rod(d.of(TUB, SPOOL), (0.45, 0, -0.2), (d.span(1.1, 1.3), 0, d.span(0.3, 0.6)), 0.21, EXTRA),
        *(rod(BLOCK, (-0.45, 0, z), (-out, 0, z), (0.12, 0.08), TRIM) for z in (0.3, -0.3)),
        lump(BLOCK, (-out, 0, 0), (0.09, 0.13, 0.39), TRIM),
        *(lump(EGG, (0, s * 0.62, 0), (0.26, 0.16, 0.26), paint) for s, paint in SIDES),
        *(rod(BULLET, (-0.4, s * 0.25, -tall), (0.55, s * 0.25, -tall), 0.16, paint) for s, paint in SIDES),
    ]


def house(d: Dice) -> list[Solid]:
    wide, tall = d.span(0.6, 0.85), d.span(0.42, 0.6)
    return [
        lump(BLOCK, (0, 0, 0), (0.55, wide, tall), MAIN, d.of(PLAIN, (-1, 0, 0.3))),
        # The roof is a block that stands on an edge, with its lower half inside the walls.
        rod(BLOCK, (-0.25, 0, tall - 0.25), (0.25, 0, tall + 0.25), (wide - 0.02, 0.35), SECOND),
        lump(BLOCK, (0.52, 0.25, 0.38 - tall), (0.08, 0.2, 0.4), EXTRA),
        lump(DRUM, (-0.2, d.span(0.2, 0.4), tall + 0.4), (0.15, 0.15, 0.35), TRIM, TIP),
        rod(DRUM, (0.4, -0.3, 0.1), (0.6, -0.3, 0.1), 0.19, CREAM),
        *(rod(DRUM, (0, 0, 0.05), (0, s * (wide + 0.06), 0.05), 0.27, paint) for s, paint in SIDES),
        lump(d.of(CONE, EGG), (0.5, -wide - 0.12, 0.48 - tall), (0.36, 0.36, 0.55), TRIM),
        lump(EGG, (-0.5, 0.35, 0.12 - tall), 0.33, EXTRA),
    ]


def chair(d: Dice) -> list[Solid]:
    wide, top = d.span(0.5, 0.7), d.span(0.85, 1.2)
    return [
        lump(BLOCK, (0, 0, 0), (0.56, wide, 0.11), MAIN),
        rod(d.of(BLOCK, BARREL), (-0.48, 0, 0), (-0.68, 0, top), (wide, 0.11), SECOND, d.of(PAIR, RIM, TIP)),
        lump(EGG, (0.05, 0, 0.12), (0.48, wide - 0.08, 0.18), TRIM),
        *(rod(EGG, (-0.65, s * wide, 0.42), (0.45, s * wide, 0.35), 0.14, EXTRA) for s, _ in SIDES[: d.of(0, 2)]),
        *legs(0.4, wide - 0.03, d.span(0.6, 0.9), 0.12, d.of(PLAIN, TIP)),
    ]


def lamp(d: Dice) -> list[Solid]:
    elbow, head, aim = (d.span(-0.6, -0.3), 0, 0.15), (0.3, 0, d.span(0.65, 0.9)), d.span(-0.55, 0)
    mouth = 0.9, d.span(-0.3, 0.3), head[2] + aim
    return [
        lump(d.of(DOME, TUB, BARREL), (0, 0, -0.7), (0.5, 0.5, 0.15), MAIN),
        *(rod(BLOCK, (-0.2, s * 0.16, -0.9), (0.6, s * 0.48, -0.9), (0.14, 0.08), paint) for s, paint in SIDES),
        rod(DRUM, (-0.1, 0, -0.7), elbow, 0.12, SECOND, d.of(PLAIN, PAIR)),
        rod(DRUM, elbow, head, 0.12, SECOND),
        *(lump(EGG, (elbow[0], s * 0.12, elbow[2]), 0.2, paint) for s, paint in SIDES),
        rod(HORN, (0.15, 0, head[2] + 0.05), mouth, d.span(0.45, 0.6), TRIM, d.of(PLAIN, RIM)),
        lump(EGG, mouth, 0.24, CREAM),
        lump(BLOCK, (-0.45, 0, -0.68), 0.16, EXTRA),
    ]


def camera(d: Dice) -> list[Solid]:
    wide, reach = d.span(0.7, 0.9), d.span(0.7, 1.1)
    return [
        lump(BLOCK, (0, 0, 0), (0.28, wide, 0.5), MAIN, d.of(TIP, BELT)),
        rod(d.of(DRUM, HORN), (0.1, 0.1, 0), (reach, 0.1, 0), 0.42, SECOND, RIM),
        lump(EGG, (reach, 0.1, 0), (0.14, 0.3, 0.3), INK),
        lump(BLOCK, (0, d.span(0.1, 0.45), 0.68), (0.2, 0.27, 0.2), TRIM),
        lump(BLOCK, (-0.3, 0.12, -0.05), (0.06, 0.45, 0.3), EXTRA),
        lump(DRUM, (0, 0.25 - wide, 0.6), (0.17, 0.17, 0.13), RIGHT),
        lump(BARREL, (0.15, -wide, -0.05), (0.32, 0.24, 0.48), RIGHT),
        lump(EGG, (0, wide, 0.1), 0.19, LEFT),
    ]


DESIGNS = (
    *(duck, elephant, giraffe, dog, turtle, fish, snail, bee, teddy, snowman, robot),
    *(car, truck, tractor, train, plane, helicopter, boat, rocket, teapot, house, chair, lamp, camera),
)
