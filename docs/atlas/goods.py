"""Things of the house, each a function that paints on a `Sprite`."""

from brush import ACCENT, BLACK, DEEP, GREY, MAIN, PALE, WHITE, blob, both_sides, box, oval, polygon, stroke


def apple(s):
    s.part(BLACK, stroke(3, 50, 32, 50, 18, 46, 7))
    s.part(ACCENT, blob(52, 19, 61, 8, 77, 6, 69, 18))
    s.part(MAIN, blob(50, 28, 69, 22, 88, 36, 89, 64, 68, 93, 50, 91, 32, 93, 11, 64, 12, 36, 31, 22))
    s.mark(PALE, oval(27, 43, 4, 9, 25))


def pear(s):
    s.part(BLACK, stroke(3, 50, 18, 49, 8, 44, 1))
    s.part(ACCENT, blob(52, 11, 62, 2, 78, 4, 67, 14))
    s.part(MAIN, blob(50, 13, 62, 21, 67, 41, 82, 65, 76, 90, 50, 98, 24, 90, 18, 65, 33, 41, 38, 21))
    s.mark(PALE, oval(31, 65, 3.5, 8, 20))


def mushroom(s):
    s.part(ACCENT, blob(38, 50, 62, 50, 64, 72, 66, 90, 50, 95, 34, 90, 36, 72))
    s.part(MAIN, cap := blob(50, 8, 80, 20, 97, 52, 80, 63, 50, 65, 20, 63, 3, 52, 20, 20))
    s.mark(WHITE, cap & (oval(29, 31, 7, 6, -30) | oval(58, 21, 6, 5) | oval(77, 43, 7, 6, 30) | oval(18, 50, 4)))


def cupcake(s):
    s.part(ACCENT, case := polygon(16, 60, 84, 60, 73, 96, 27, 96, rounded=3))
    s.mark((0, 0.6, 0), case & both_sides(stroke(2, 30, 60, 36, 96) | stroke(2, 43, 60, 45, 96)))
    s.part(MAIN, oval(50, 55, 42, 15))
    s.part(MAIN, oval(50, 38, 32, 13))
    s.part(MAIN, blob(31, 26, 42, 14, 53, 3, 60, 13, 69, 26, 50, 33))


def cup(s):
    s.part(MAIN, stroke(9, 68, 33, 88, 33, 94, 50, 84, 66, 66, 70))
    s.part(MAIN, polygon(8, 22, 74, 22, 71, 80, 11, 80) | oval(41, 79, 30, 11))
    s.part(PALE, oval(41, 22, 33, 11))
    s.mark(ACCENT, oval(41, 23, 27, 7))


def bottle(s):
    s.part(MAIN, box(28, 40, 72, 100, 7) | oval(50, 44, 22, 18) | box(42, 6, 58, 40))
    s.part(GREY, box(40, 0, 60, 9, 2))
    s.part(WHITE, box(28, 66, 72, 83))
    s.mark(PALE, stroke(3.5, 36, 58, 36, 45, 41, 36))


def teapot(s):
    s.part(MAIN, stroke(7, 74, 40, 92, 36, 98, 52, 90, 68, 74, 74))
    s.part(MAIN, blob(28, 78, 12, 66, 6, 46, -1, 33, 11, 33, 18, 48, 30, 54))
    s.part(DEEP, box(34, 80, 70, 90, 3))
    s.part(MAIN, oval(52, 58, 33, 28))
    s.part(PALE, oval(52, 36, 20, 13) & box(0, 0, 100, 37))
    s.part(MAIN, oval(52, 18, 5.5))


def book(s):
    s.part(DEEP, box(14, 14, 86, 96, 6))
    s.part(WHITE, box(21, 70, 84, 91, 4))
    s.part(MAIN, box(14, 4, 86, 80, 4))
    s.mark(DEEP, box(23, 4, 26, 80))
    s.part(WHITE, box(38, 17, 74, 35, 2))
    s.mark(BLACK, box(43, 22, 69, 24.5) | box(47, 28, 65, 30))
    s.part(ACCENT, polygon(58, 82, 69, 82, 69, 101, 63.5, 96, 58, 101))


def ball(s):
    s.part(MAIN, whole := oval(50, 50, 46))
    seams = box(48.5, 0, 51.5, 100) | box(0, 48.5, 100, 51.5) | both_sides(stroke(3, 15, 16, 30, 50, 15, 84))
    s.mark((0.2, 0, 0), whole & seams)


def umbrella(s):
    s.part(ACCENT, stroke(5, 50, 2, 50, 86) | stroke(5, 50, 86, 47, 94, 38, 95, 34, 87))
    canopy = oval(50, 64, 50, 55) & box(-5, 0, 105, 66)
    canopy &= ~(both_sides(oval(14, 68, 13, 8)) | oval(50, 70, 22, 7))
    s.part(MAIN, canopy)
    s.mark((0.4, 0, 0), canopy & both_sides(stroke(2, 50, 9, 33, 32, 27, 66)))


def armchair(s):
    s.part(ACCENT, both_sides(box(17, 80, 26, 96, 2)))
    s.part(MAIN, box(20, 6, 80, 70, 16))
    s.mark(DEEP, both_sides(oval(39, 25, 2.3) | oval(39, 40, 2.3)))
    s.part(DEEP, box(16, 68, 84, 85, 3))
    s.part(MAIN, box(24, 56, 76, 72, 6))
    s.part(MAIN, both_sides(box(8, 46, 25, 85, 5) | oval(15, 49, 11)))


def hat(s):
    s.part(MAIN, oval(50, 72, 49, 16))
    s.part(MAIN, crown := polygon(21, 20, 79, 20, 75, 68, 25, 68) | oval(50, 67, 25, 9))
    s.mark(BLACK, crown & ~oval(50, 55, 30, 10) & box(0, 59, 100, 90))
    s.part(MAIN, oval(50, 20, 29, 8))


def shirt(s):
    half = polygon(51, 10, 33, 10, 18, 16, 0, 40, 16, 52, 25, 42, 25, 92, 51, 92)
    s.part(MAIN, whole := both_sides(half) & ~oval(50, 8, 13, 11))
    s.part(WHITE, whole & oval(50, 8, 18, 16))
    s.mark(DEEP, whole & both_sides(stroke(2, 4, 35, 20, 47)))


def boot(s):
    s.part(BLACK, box(16, 80, 42, 95, 2) | box(50, 80, 96, 93, 4) | box(16, 80, 90, 88))
    s.part(MAIN, polygon(16, 10, 62, 10, 62, 50, 74, 57, 74, 84, 16, 84) | oval(72, 78, 24, 22) & box(0, 0, 100, 84))
    s.part(PALE, box(13, 4, 65, 17, 3))
    s.mark(WHITE, stroke(3, 50, 27, 61, 27) | stroke(3, 50, 37, 61, 37) | stroke(3, 52, 49, 61, 47))


def lamp(s):
    s.part(ACCENT, box(45, 55, 55, 92) | oval(50, 76, 11, 10))
    s.part(ACCENT, oval(50, 97, 24, 10) & box(0, 0, 100, 97))
    s.part(MAIN, polygon(30, 6, 70, 6, 90, 60, 10, 60) | oval(50, 59, 40, 6))
    s.mark(DEEP, both_sides(stroke(1.6, 42, 9, 34, 62)))


def bell(s):
    s.part(GREY, oval(50, 88, 9))
    s.part(DEEP, oval(50, 11, 9) & ~oval(50, 11, 4))
    body = oval(50, 42, 26, 27) | both_sides(polygon(24, 42, 22, 58, 17, 70, 9, 80, 51, 80, 51, 42))
    s.part(MAIN, body)
    s.part(MAIN, box(6, 76, 94, 86, 5))
    s.mark(PALE, stroke(4, 39, 27, 33, 40, 31, 58))


def clock(s):
    s.part(BLACK, both_sides(stroke(6, 32, 80, 22, 95)))
    s.part(MAIN, both_sides(oval(23, 18, 17, 11, -38)))
    s.part(MAIN, oval(50, 55, 38))
    s.part((0.3, 0, 0.7), oval(50, 55, 23))
    s.mark(BLACK, stroke(3.5, 50, 55, 50, 38) | stroke(3.5, 50, 55, 62, 61))


def gift(s):
    s.part(MAIN, box(15, 40, 85, 93, 2))
    s.part(MAIN, box(9, 27, 91, 44, 2))
    s.part(WHITE, box(44, 27, 56, 93))
    s.part(WHITE, both_sides(oval(34, 16, 15, 8, 28) & ~oval(33, 15.5, 7, 2.6, 28)))
    s.part(WHITE, oval(50, 24, 6))


def house(s):
    s.part(GREY, box(68, 12, 79, 36))
    s.part(MAIN, box(14, 42, 86, 92))
    s.part(DEEP, polygon(50, 4, 100, 44, 0, 44, rounded=1.5))
    s.part(BLACK, box(24, 62, 40, 92, 1))
    s.part(ACCENT, box(58, 58, 77, 76))
    s.mark(BLACK, box(66.7, 58, 68.3, 76) | box(58, 66.2, 77, 67.8))
