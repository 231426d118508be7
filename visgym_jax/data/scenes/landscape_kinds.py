"""What may stand in each layer of each kind of landscape, in which colours, and under which skies.

Stored episodes depend on every entry here, and on their order. Lengths are in hundredths of the picture's side.
"""

import enum
from typing import NamedTuple


class Role(enum.IntEnum):
    """What a layer's place and size are measured against."""

    THING = 0  # It stands on the ground, and is larger when it is nearer.
    GROUND = 1
    RIDGE = 2
    VERGE = 3  # It lies along the foot of the picture.
    CLOUDS = 4
    ALOFT = 5


class Option(NamedTuple):
    part: str
    # The part's four inks as hex colours. Each scene mixes them with those after a slash. An ink that ends in `*` is
    # a window, which is lit at night, and one that ends in `~` takes most of its colour from the sky.
    inks: str
    size: int
    depths: tuple[int, int] = (
        0,
        0,
    )  # In hundredths of the way from the horizon to the foot of the picture, or its top.
    role: Role = Role.THING
    haze: int = 0  # In per cent, beside what a thing gets from its distance.


Layer = list[Option]

_SIZES = {"oak": 95, "pine": 105, "poplar": 105, "palm": 105, "cactus": 75, "cottage": 58, "barn": 60, "church": 100}
_SIZES |= {"castle": 95, "windmill": 105, "lighthouse": 125, "sailboat": 85, "steamer": 48, "tent": 34, "pyramid": 85}
_SIZES |= {"car": 30, "tractor": 38, "parasol": 50, "cow": 36, "deer": 50, "camel": 56, "snowman": 54, "grove": 80}
_SIZES |= {"firs": 85, "village": 95, "farms": 95, "herd": 36, "fleet": 70, "cacti": 65, "oasis": 90, "caravan": 46}
_SIZES |= {"traffic": 48, "parasols": 46, "terrace": 190}

_LEAVES = ["0f2a1c 2f7a35 9ccc55 6b4a2e / 14301a 57922c cfdc6a 80593a"]
_NEEDLES = ["0a2020 1f5c40 5c9c58 5a3d2a / 0e2418 35702f 8fb850 6b4a30"]
_AUTUMN = ["3a140e c2451c f59a3c 54382a / 3d2a0c d99a1c fbe06a 64452e"]
_BLOSSOM = ["4a2038 e07fa8 ffe0ea 5a3c32 / 3c2450 b98ad8 f6e4ff 5a3c32"]
_FROSTED = ["0e2230 2a5a55 f2f8ff 4a382e / 16283a 4a7078 ffffff 54443a"]
_WALLS = [
    "241c20 f4ecd8 c0402c 4a6f94* / 281c18 ecd29a 9a4a2a 3c5670*",
    "1c2028 e8ecf0 3a5f9a 52687c* / 1c2420 f0e0b8 2f7f6c 46586c*",
    "2a1c1c f2c8a8 b03a50 44607c* / 2a2018 f6e08a d0682a 44607c*",
]
_RED = ["221a1c f6f2ea c8322a 50708e* / 221a1c eee2c8 9c3424 50708e*"]
_STONE = ["201e28 b8b4ac b83a34 34384a* / 282018 d8bc90 34549c 34384a*"]
_PAINTS = [
    "181a22 f8f6f0 d8302c a8d4ec / 181a22 f8f0dc f08a1c a8d4ec",
    "181a22 f8f6f0 2458c8 f0d060 / 181a22 f0f4f8 18a0a0 f0a070",
    "181a22 fff0c8 f2c020 90c8e8 / 181a22 f8f6f0 58b030 90c8e8",
    "181a22 f8f0f4 d03880 a0dce0 / 181a22 f8f6f0 7840b8 f0d060",
]
_CARS = [
    "16181e d8342c e8e4dc a8d4ec* / 16181e f0a020 f0d040 a8d4ec*",
    "16181e 2860c8 d84838 c0e0f0* / 16181e 28a078 e8e8ec c0e0f0*",
]
_FUR = ["241c1a f8f4ec 6c3c1c d0302c / 2c221c ece2d0 945c2c 2868c0"]
_SANDSTONE = ["2c160c c88c48 905828 6a4428 / 30140c b06c40 804828 6a4428"]
_INKS = dict.fromkeys(["oak", "poplar", "palm", "grove", "oasis", "cactus", "cacti"], _LEAVES)
_INKS |= dict.fromkeys(["cottage", "church", "windmill", "village", "terrace"], _WALLS)
_INKS |= dict.fromkeys(["sailboat", "steamer", "fleet", "tent", "parasol", "parasols", "tractor"], _PAINTS)
_INKS |= dict.fromkeys(["cow", "deer", "camel", "snowman", "herd", "caravan"], _FUR)
_INKS |= {"pine": _NEEDLES, "firs": _NEEDLES, "barn": _RED, "farms": _RED, "lighthouse": _RED, "castle": _STONE}
_INKS |= {"car": _CARS, "traffic": _CARS, "pyramid": _SANDSTONE}

_NOTHING = Option("sun", "000000 000000 000000 000000", 20, (400, 400))  # It is far below the picture.
_FAR, _BACK, _MIDDLE, _NEAR = (3, 14), (15, 36), (38, 54), (58, 86)


def _evenly(*choices: Layer) -> Layer:
    """Gives each choice the same chance, however many options it has."""
    return [choice[turn % len(choice)] for choice in choices for turn in range(12)]


def _things(parts: str, depths: tuple[int, int], leaves: list[str] = _LEAVES, needles: list[str] = _NEEDLES) -> Layer:
    """One of these parts, of which `-` is nothing. What flies is placed in the sky."""

    def options(part: str) -> Layer:
        if part == "-":
            return [_NOTHING]
        if part in ("balloon", "airplane"):
            return [Option(part, inks, 24 if part == "balloon" else 8, (25, 60), Role.ALOFT) for inks in _PAINTS]
        own = leaves if _INKS[part] is _LEAVES else needles if _INKS[part] is _NEEDLES else _INKS[part]
        return [Option(part, inks, _SIZES[part], depths) for inks in own]

    return _evenly(*map(options, parts.split()))


def _ridge(part: str, inks: str, size: int) -> Layer:
    return [Option(part, inks, size, role=Role.RIDGE, haze=16)]


def _ground(part: str, *inks: str) -> Layer:
    return [Option(part, own, 100, role=Role.GROUND, haze=3) for own in inks]


def _verge(part: str, *inks: str) -> Layer:
    return [Option(part, own, 27, role=Role.VERGE) for own in inks]


_PEAKS = _ridge("peaks", "1c2240 6a7494 fafcff 8090b0~ / 2c2030 8c7c78 fff8f0 9890a0~", 36)
_ICE = _ridge("peaks", "24386c 9cb4d8 ffffff b0c4e0~ / 303060 b8bcdc ffffff c0c8e0~", 40)
_HILLS = _ridge("hills", "10301e 3f8446 b0d070 70a090~ / 20301a 74923c d8d880 90a080~", 24)
_DRY_HILLS = _ridge("hills", "3a2818 a87c44 ecc880 b09878~ / 38201c a86048 e8b080 b08878~", 22)
_WOODS = _ridge("woods", "081c1c 1f5a40 78b060 508878~ / 0c2014 3a6c30 a8c058 689070~", 27)
_RED_WOODS = _ridge("woods", "2c120c a84c20 f4b040 a07860~ / 24200c 8c7424 f0d060 988860~", 27)
_MESAS = _ridge("mesas", "3c1418 b8502c eca060 c08868~ / 402418 c88448 f4d090 c8a078~", 30)
_SKYLINE = _ridge("skyline", "141828 66789c d8ecf8* 8090b0~ / 201820 a08880 f0e8d8* 9890a0~", 38)
_OPEN = [_NOTHING]

_GRASS = "123018 3c8a30 a8d060 {} / 1c3414 6c9c2c d0dc78 {}".format
_MEADOW = _ground("meadow", _GRASS("fff8e8", "ffd830"), _GRASS("e83830", "f078b0"), _GRASS("8868e0", "70a0f8"))
_VALLEY = _ground("valley", _GRASS("d8b880", "b89c78"), _GRASS("4890d8~", "3878b8~"))
_HEATH = _ground("meadow", "281838 7850a8 c0a0d8 f0e0ff / 301828 a8508c e0a8b8 fff0d0")
_STUBBLE = _ground("valley", "38200c b07024 ecc060 8c6848 / 302810 98882c e4d078 c8b090")
_FIELDS = _ground(
    "fields",
    "14280e 4c9030 b8d058 e8c040 / 20280e 7c9c30 e0cc68 b87838",
    "182410 509038 e8d048 9068c8 / 182410 5c9838 e89838 d84048",
)
_WATER = _ground("water", "082448 1860a8 60a8d8~ f4fcff / 063038 108c94 68c8c8~ f0fff8")
_BEACH = _ground("beach", "ecd098 1080b8 30a8c8~ ffffff / d8ac74 14a0a8 2078b8~ fff8ec")
_SAND = _ground("dunes", "4a2814 d8943c f0c878 ffe8b0 / 48180e c05c2c e89858 f8c890")
_SNOW = _ground("dunes", "283858 b4cce8 e4eefa ffffff / 343458 c4c8e8 f0f0fa ffffff")
_STREET = _ground("street", "24262e 8c8c94 c4c0b8 f8f4e0 / 2c2828 a86850 d4b498 f8dc60")

_STEMS = "102410 2c7428 90c448 {} / 182810 528424 b8d058 {}".format
_FLOWERS = _verge("flowers", _STEMS("e82c28", "ff9020"), _STEMS("fff8f0", "ffe030"), _STEMS("f068b0", "7870f0"))
_FENCE = _verge("fence", _STEMS("f4f0e8", "8c6038"))
_REEDS = _verge("reeds", _STEMS("98948c", "b09068"))
_ROCKS = _verge("boulders", _STEMS("8c9098", "a09080"))
_RED_ROCKS = _verge("boulders", "301810 5c8040 b0c070 c07040 / 382414 788440 d0c878 d0a060")
_DRIFTS = _verge("fence", "384868 dce8f8 ffffff 7c5838 / 404868 e8ecf8 ffffff a03830")
_TURNING = _LEAVES + _AUTUMN * 5

KINDS: dict[str, list[Layer]] = {
    # From far to near: a ridge, the ground, a row of things, a landmark, another row, a near thing, and a verge.
    "pasture": [
        _evenly(_HILLS, _HILLS, _WOODS, _PEAKS),
        _MEADOW + _VALLEY,
        _things("grove village farms", _FAR),
        _things("barn windmill cottage oak balloon", _BACK),
        _things("herd herd grove", _MIDDLE),
        _things("oak cow tractor poplar cottage", _NEAR),
        _evenly(_FENCE, _FLOWERS, _OPEN),
    ],
    "farmland": [
        _evenly(_HILLS, _DRY_HILLS, _WOODS, _OPEN),
        _FIELDS,
        _things("farms village grove", _FAR),
        _things("windmill church barn balloon airplane", _BACK),
        _things("grove farms -", _MIDDLE),
        _things("tractor windmill barn poplar oak", _NEAR),
        _evenly(_FENCE, _FLOWERS, _OPEN, _OPEN),
    ],
    "mountains": [
        _evenly(_PEAKS, _PEAKS, _ICE),
        _VALLEY + _MEADOW[:2],
        _things("firs firs village", _FAR),
        _things("castle church cottage pine balloon", _BACK),
        _things("firs herd -", _MIDDLE),
        _things("pine deer tent cow cottage", _NEAR),
        _evenly(_ROCKS, _FLOWERS, _OPEN),
    ],
    "spring": [
        _evenly(_HILLS, _PEAKS, _WOODS),
        _HEATH * 2 + _MEADOW,
        _things("grove village", _FAR, _BLOSSOM + _LEAVES),
        _things("castle church windmill balloon", _BACK),
        _things("grove grove herd", _MIDDLE, _BLOSSOM),
        _things("oak oak deer cottage", _NEAR, _BLOSSOM),
        _evenly(_FLOWERS, _FENCE, _OPEN),
    ],
    "autumn": [
        _evenly(_RED_WOODS, _RED_WOODS, _DRY_HILLS, _PEAKS),
        _STUBBLE,
        _things("grove firs village", _FAR, _TURNING),
        _things("castle cottage church oak barn", _BACK, _TURNING),
        _things("grove grove firs", _MIDDLE, _TURNING),
        _things("oak poplar deer tent", _NEAR, _AUTUMN),
        _evenly(_ROCKS, _FENCE, _OPEN),
    ],
    "winter": [
        _evenly(_ICE, _ICE, _PEAKS, _WOODS),
        _SNOW,
        _things("firs village", _FAR, needles=_FROSTED),
        _things("church cottage castle barn", _BACK),
        _things("firs firs village -", _MIDDLE, needles=_FROSTED),
        _things("snowman pine deer cottage", _NEAR, needles=_FROSTED),
        _evenly(_DRIFTS, _OPEN),
    ],
    "canyon": [
        _evenly(_MESAS, _MESAS, _DRY_HILLS),
        _SAND,
        _things("cacti", _FAR),
        _things("cactus balloon airplane tent", _BACK),
        _things("cacti", _MIDDLE),
        _things("cactus cactus car tent", _NEAR),
        _evenly(_RED_ROCKS, _OPEN),
    ],
    "desert": [
        _evenly(_DRY_HILLS, _MESAS, _OPEN),
        _SAND,
        _things("oasis caravan", _FAR),
        _things("pyramid pyramid palm", _BACK),
        _things("caravan oasis", _MIDDLE),
        _things("camel palm tent", _NEAR),
        _evenly(_RED_ROCKS, _OPEN, _OPEN),
    ],
    "lake": [
        _evenly(_PEAKS, _WOODS, _RED_WOODS, _HILLS, _ICE),
        _WATER,
        _things("firs village grove", (1, 2)),
        _things("sailboat steamer balloon", _BACK),
        _things("fleet", _MIDDLE),
        _things("sailboat sailboat steamer", _NEAR),
        _evenly(_REEDS, _REEDS, _ROCKS, _OPEN),
    ],
    "sea": [
        _evenly(_SKYLINE, _SKYLINE, _MESAS, _HILLS, _OPEN),
        _WATER,
        _things("fleet", _FAR),
        _things("lighthouse lighthouse steamer airplane", _BACK),
        _things("fleet", _MIDDLE),
        _things("sailboat steamer lighthouse", _NEAR),
        _evenly(_ROCKS, _OPEN, _OPEN),
    ],
    "beach": [
        _evenly(_HILLS, _SKYLINE, _DRY_HILLS, _OPEN),
        _BEACH,
        _things("fleet", _FAR),
        _things("lighthouse sailboat steamer balloon", (14, 24)),
        _things("parasols parasols oasis", (62, 70)),
        _things("palm palm parasol tent", (74, 90)),
        _evenly(_RED_ROCKS, _OPEN, _OPEN),
    ],
    "town": [
        _evenly(_SKYLINE, _SKYLINE, _SKYLINE, _PEAKS, _HILLS),
        _STREET,
        _things("terrace terrace grove", (6, 14)),
        _things("church oak poplar airplane balloon", (16, 23), _LEAVES + _AUTUMN + _BLOSSOM),
        _things("traffic", (44, 66)),
        _things("oak poplar parasol palm car", (74, 92), _LEAVES * 2 + _AUTUMN + _BLOSSOM),
        _evenly(_FLOWERS, _OPEN, _OPEN),
    ],
}

LEVEL = ("lake", "sea", "beach", "town")
"""The kinds whose ground cannot slope. Their horizon tilts only with the camera."""


def _light(sky: str, disc: str, glow: str, clouds: str, inks: str) -> list[Layer]:
    """The sky's inks are its top, its horizon, the light on the land, and that of windows, or black if unlit."""
    heights = (0, 40) if glow == _LOW_SUN else (30, 62)
    discs = [[_NOTHING] if part == "-" else [Option(part, glow, 30, heights, Role.ALOFT)] for part in disc.split()]
    veils = [Option(part, inks, 100, role=Role.CLOUDS) for part in clouds.split()]
    return [[_NOTHING._replace(inks=sky)], _evenly(*discs), veils]


_SUN, _LOW_SUN, _MOON = "fff0a0 fffbe0 fff0a0 ffffff", "ffc060 fff4c8 ffc870 ffffff", "606880 f8f6e4 a8b8e8 ffffff"
_DAY, _WHITE = "cumulus cumulus cirrus", "283040 ffffff c0d0e8 ffffff / 303038 fffaf0 d0d4e4 ffffff"
_WARM = "301c30 ffe0b8 c87888 ffffff / 281c38 ffc8c0 9868a0 ffffff"
_NOON = _light("2468d0 b0dcf8 ffffff 000000 / 48a4e0 e0f4f4 fffcf0 000000", "sun sun -", _SUN, _DAY, _WHITE)

LIGHTS: list[list[Layer]] = [
    # The sky, its sun or moon, and its clouds.
    _NOON,
    _NOON,
    _light("1c50b0 88c4f0 f8fcff 000000 / 209cc0 c8f0e0 ffffff 000000", "sun crescent -", _SUN, _DAY, _WHITE),
    _light("5888d0 ffe4b0 fff0d8 000000 / 8890d8 ffd0c8 ffe8e0 000000", "sun", _LOW_SUN, _DAY, _WHITE),
    _light("7048a0 ffa850 f8c8a8 ffe080 / d85858 ffd868 ffd8a8 ffe080", "sun", _LOW_SUN, _DAY, _WARM),
    _light("283080 f08890 c8b0d0 ffd868 / 583090 f8a878 d8b0c0 ffd868", "crescent moon", _MOON, "cirrus stars", _WARM),
    _light(
        "0c1444 3c60a8 a0b0e0 ffd860 / 201450 5858a8 a8b0e0 ffc850",
        "moon crescent",
        _MOON,
        "stars",
        "080c20 8898c8 485890 fffce8",
    ),
    _light(
        "586c8c c8d4dc dce4ec 000000 / 7c88a0 ece4d4 ece8e4 000000",
        "sun - -",
        _SUN,
        _DAY,
        "202430 eceff4 8490a8 ffffff / 202430 d8dce4 6c7890 ffffff",
    ),
]
