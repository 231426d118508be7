"""Vehicles and living things, each a function that paints on a `Sprite`. They face right."""

import numpy as np
from brush import ACCENT, BLACK, DEEP, GREY, MAIN, PALE, WHITE, blob, both_sides, box, oval, polygon, stroke


def boat(s):
    s.part(BLACK, box(55, 2, 58, 72))
    s.part(MAIN, polygon(54, 4, 54, 68, 8, 68) | blob(53, 6, 32, 30, 14, 64, 45, 60) & box(0, 0, 54, 68))
    s.part(PALE, polygon(60, 14, 90, 68, 60, 68))
    s.part(MAIN, polygon(2, 70, 98, 70, 80, 93, 18, 93, rounded=2))
    s.mark(WHITE, oval(32, 80, 3) | oval(50, 80, 3) | oval(68, 80, 3))


def car(s):
    s.part(MAIN, polygon(10, 52, 24, 18, 64, 18, 82, 52, rounded=8) | box(0, 43, 100, 74, 11))
    s.part(ACCENT, polygon(22, 42, 30, 25, 43, 25, 43, 42) | polygon(49, 25, 60, 25, 69, 42, 49, 42))
    s.mark(WHITE, oval(94, 54, 3.5, 4))
    s.wheel(24, 73, 12)
    s.wheel(76, 73, 12)


def truck(s):
    s.part(BLACK, box(4, 62, 96, 73))
    s.part(MAIN, polygon(64, 30, 87, 30, 100, 50, 100, 71, 64, 71, rounded=3))
    s.part(MAIN, box(0, 16, 63, 66, 3))
    s.part(ACCENT, polygon(72, 36, 84, 36, 92, 49, 72, 49))
    s.mark(PALE, box(7, 26, 56, 31))
    s.wheel(20, 75, 11)
    s.wheel(79, 75, 11)


def airplane(s):
    s.part(MAIN, both_sides(polygon(50, 26, 2, 56, 2, 69, 50, 57, rounded=2)))
    s.part(MAIN, both_sides(polygon(50, 76, 27, 91, 27, 99, 50, 94, rounded=1)))
    s.part(MAIN, blob(50, 0, 59, 12, 61, 40, 59, 72, 50, 98, 41, 72, 39, 40, 41, 12))
    s.mark(BLACK, stroke(4, 45, 17, 50, 13, 55, 17))
    s.mark(WHITE, both_sides(oval(20, 55, 3.5)))


def rocket(s):
    s.part(ACCENT, blob(41, 78, 59, 78, 58, 90, 50, 103, 42, 90))
    s.part(DEEP, both_sides(polygon(34, 50, 16, 70, 16, 92, 38, 76, rounded=1.5)))
    body = oval(76, 50, 47, 60) & oval(24, 50, 47, 60) & box(0, -5, 100, 79)
    s.part(MAIN, body)
    s.part(WHITE, body & box(0, -5, 100, 15))
    s.part(WHITE, oval(50, 33, 9))
    s.mark(BLACK, oval(50, 33, 5.5))


def fish(s):
    s.part(DEEP, polygon(30, 50, 0, 24, 8, 50, 0, 76, rounded=1))
    s.part(DEEP, blob(38, 32, 42, 13, 60, 15, 72, 28) | blob(46, 70, 46, 86, 60, 82, 66, 72))
    s.part(MAIN, blob(20, 50, 38, 31, 64, 24, 88, 35, 100, 52, 86, 68, 62, 76, 38, 69))
    s.mark(DEEP, stroke(2.2, 70, 32, 65, 50, 70, 68) | stroke(2, 92, 58, 97, 56))
    s.mark(DEEP, stroke(2, 52, 38, 49, 50, 52, 62) | stroke(2, 40, 42, 38, 50, 40, 58))
    s.eye(82, 44, 5.5)


def bird(s):
    s.part(ACCENT, stroke(3, 44, 74, 42, 92) | stroke(3, 57, 74, 58, 92) | stroke(3, 37, 93, 66, 93))
    s.part(ACCENT, polygon(84, 21, 102, 30, 84, 37))
    s.part(DEEP, polygon(30, 46, 0, 30, 2, 48, 26, 68, rounded=1.5))
    s.part(MAIN, oval(50, 56, 33, 24, -15) | oval(69, 29, 19))
    s.part(DEEP, blob(24, 50, 42, 44, 58, 50, 54, 64, 38, 64))
    s.eye(74, 25)


def butterfly(s):
    s.part(MAIN, both_sides(blob(48, 52, 22, 55, 12, 74, 24, 89, 42, 78)))
    s.part(MAIN, both_sides(blob(49, 44, 34, 20, 10, 12, 2, 30, 16, 54, 40, 57)))
    s.mark(WHITE, both_sides(oval(19, 30, 7) | oval(26, 73, 4.5)))
    s.mark(BLACK, both_sides(stroke(2, 49, 28, 45, 16, 39, 9)))
    s.part((0.3, 0, 0.05), oval(50, 55, 4.5, 23) | oval(50, 30, 5.5))


def cat(s):
    s.part(MAIN, stroke(9, 66, 90, 85, 86, 90, 70, 86, 54))
    s.part(MAIN, blob(46, 38, 64, 52, 73, 78, 66, 96, 46, 97, 26, 96, 19, 78, 28, 52))
    s.mark(DEEP, stroke(2, 46, 74, 46, 96) | stroke(2, 34, 76, 35, 96) | stroke(2, 58, 76, 57, 96))
    ears = polygon(21, 28, 20, -1, 42, 13, rounded=1) | polygon(71, 28, 72, -1, 50, 13, rounded=1)
    s.part(MAIN, oval(46, 30, 27, 21) | ears)
    s.eye(35, 27)
    s.eye(57, 27)
    s.mark(BLACK, polygon(42, 35, 50, 35, 46, 40))
    for side in (-1, 1):
        s.mark(BLACK, stroke(1.2, 46 + 12 * side, 38, 46 + 33 * side, 36))
        s.mark(BLACK, stroke(1.2, 46 + 12 * side, 41, 46 + 31 * side, 45))


def turtle(s):
    s.part(PALE, box(15, 60, 30, 82, 6) | box(53, 60, 68, 82, 6) | polygon(10, 56, -3, 68, 12, 66))
    s.part(PALE, stroke(13, 72, 60, 86, 48) | oval(89, 43, 13, 11))
    s.part(MAIN, shell := oval(42, 62, 37, 43) & box(0, 0, 100, 64))
    plate = polygon(31, 34, 53, 34, 60, 46, 53, 57, 31, 57, 24, 46)
    lines = plate & ~polygon(32, 36, 52, 36, 57.6, 46, 52, 55, 32, 55, 26.4, 46)
    for ends in ((31, 34, 25, 22), (53, 34, 59, 22), (24, 46, 5, 44), (60, 46, 80, 44)):
        lines |= stroke(2, *ends)
    s.mark((0.45, 0, 0), shell & lines)
    s.part(DEEP, box(3, 61, 81, 69, 4))
    s.eye(92, 40, 3.5)


def elephant(s):
    s.part(DEEP, stroke(3, 8, 42, 1, 52, 1, 64))
    s.part(MAIN, oval(40, 48, 35, 27) | box(11, 50, 29, 88, 4) | box(48, 50, 66, 88, 4))
    s.part(MAIN, oval(73, 35, 19, 20) | stroke(11, 84, 38, 92, 54, 91, 70, 97, 78))
    s.part(DEEP, blob(64, 18, 50, 16, 44, 32, 53, 50, 65, 44))
    s.part(WHITE, stroke(3.5, 77, 51, 80, 59, 85, 62))
    s.eye(79, 31, 3.8)


def snail(s):
    s.part(PALE, stroke(2.6, 84, 42, 79, 24) | stroke(2.6, 90, 42, 96, 25) | oval(79, 23, 3.4) | oval(96, 24, 3.4))
    s.part(PALE, polygon(-2, 86, 20, 70, 86, 68, 86, 86, rounded=2) | stroke(18, 76, 77, 86, 66, 87, 47))
    s.part(MAIN, oval(43, 46, 33))
    turn = np.linspace(0, 4.2 * np.pi, 30)
    spiral = np.column_stack([44 + (2 + 2.1 * turn) * np.cos(turn + 1), 46 + (2 + 2.1 * turn) * np.sin(turn + 1)])
    s.mark((0.42, 0, 0), stroke(3, *spiral.ravel()))
    s.mark(BLACK, oval(90, 48, 2.3))


def flower(s):
    for turn in np.arange(7) * 2 * np.pi / 7:
        s.part(MAIN, oval(50 + 27 * np.sin(turn), 50 - 27 * np.cos(turn), 14, 21, np.degrees(turn)))
    s.part(ACCENT, oval(50, 50, 13))
    s.mark(GREY, oval(46, 46, 2))
