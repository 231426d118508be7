"""glTF against its specification: files that it says look alike do, and what cannot be drawn is reported."""

import base64
import functools
import io
import json

import jax
import numpy as np
import pytest
from helpers import assert_alike, difference
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation

import visgym_jax as vg
from visgym_jax.data.banks.dataset import SkippedItemWarning
from visgym_jax.data.meshes import baking, gltf
from visgym_jax.kernels import triangles

TASK, SIDE = "mental_rotation_3d_objaverse/easy", 48
CORNERS = np.float32([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]])
UV, FRONT = np.float32([[0, 1], [1, 1], [1, 0], [0, 0]]), np.uint16([0, 1, 2, 0, 2, 3])
FOUR = np.uint8([[[255, 0, 0, 255], [0, 255, 0, 255]], [[0, 0, 255, 255], [255, 255, 0, 255]]])
TYPES = {"i1": 5120, "u1": 5121, "i2": 5122, "u2": 5123, "u4": 5125, "f4": 5126}
REPEAT, CLAMP, MIRROR, NEAREST = 10497, 33071, 33648, 9728
MATTE = {"metallicFactor": 0}
TILTED = Rotation.from_rotvec([0.3, 0.5, 0.2]).as_matrix()
seeds = st.integers(0, 2**32 - 1)


def inline(data):
    return "data:application/octet-stream;base64," + base64.b64encode(data).decode()


def painted(**use):
    return {"pbrMetallicRoughness": MATTE | {"baseColorTexture": {"index": 0, **use}}}


def tinted(*colour, **more):
    return {"pbrMetallicRoughness": MATTE | {"baseColorFactor": colour}, **more}


def square(material=None, *, picture=FOUR, sampler=None, indices=FRONT, primitive=None, extra=(), **changes):
    """A document. Names in capitals are attributes, and others are its fields. `extra` are its first accessors."""
    attributes = {"POSITION": CORNERS, "TEXCOORD_0": UV} | {name: x for name, x in changes.items() if name.isupper()}
    attributes = {name: x for name, x in attributes.items() if x is not None}
    arrays = [*extra, *attributes.values(), indices]
    names = [""] * len(extra) + [*attributes, "JOINTS"]  # Neither joints nor indices are normalised.
    accessors = [
        {"bufferView": n, "count": len(x), "componentType": TYPES[x.dtype.str[1:]]}
        | {"type": {1: "SCALAR", 16: "MAT4"}.get(x[0].size, f"VEC{x[0].size}")}
        | {"normalized": x.dtype.kind != "f" and name.startswith(("TEX", "COLOR", "WEIGHTS", "NORMAL"))}
        for n, (name, x) in enumerate(zip(names, arrays, strict=True))
    ]
    own = {"attributes": {name: len(extra) + n for n, name in enumerate(attributes)}, "indices": len(arrays) - 1}
    Image.fromarray(picture).save(png := io.BytesIO(), "PNG")
    return {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [own | {"material": 0} | (primitive or {})]}],
        "buffers": [{"uri": inline(x.tobytes()), "byteLength": x.nbytes} for x in arrays],
        "bufferViews": [{"buffer": n, "byteLength": x.nbytes} for n, x in enumerate(arrays)],
        "accessors": accessors,
        "images": [{"uri": inline(png.getvalue())}],
        "textures": [{"source": 0, "sampler": 0}],
        "samplers": [{"magFilter": NEAREST} | (sampler or {})],
        "materials": [material or painted()],
    } | {name: value for name, value in changes.items() if not name.isupper()}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("gltf") / "square.gltf"

    def surface(document):
        path.write_text(json.dumps(document))
        return gltf.read_mesh(path, textures=True)

    return surface


@jax.jit
def by_both_bodies(mesh, rotation):
    draw = functools.partial(triangles.draw_mesh, mesh, np.int32(0), rotation, 2 * SIDE)
    return [draw(kernels=kernels)[:, SIDE:] for kernels in ("auto", "jax")]


def drawn(surface, rotation=TILTED):
    """The picture, on which the two bodies of the kernel must agree."""
    mesh = baking.bake(surface, 64, (SIDE, SIDE)) | {"portrait": np.zeros((SIDE, SIDE, 3), np.uint8)}
    spare = baking.capacities(64, (SIDE, SIDE))[1] - len(mesh["texels"])
    mesh["texels"] = np.pad(mesh["texels"], ((0, spare), (0, 0)))
    frames = np.asarray(by_both_bodies({name: x[None] for name, x in mesh.items()}, rotation))
    assert_alike(*frames)
    return frames[0].astype(int)


def middle(surface, rotation=TILTED):
    return drawn(surface, rotation)[SIDE // 2, SIDE // 2]


def linear(levels):
    return np.where(levels <= 10, levels / 255 / 12.92, ((levels / 255 + 0.055) / 1.055) ** 2.4)


@settings(max_examples=40)
@given(seeds, st.tuples(*[st.sampled_from([REPEAT, CLAMP, MIRROR])] * 2), st.sampled_from([*TYPES]), st.booleans())
def test_each_point_has_the_texel_that_the_specification_gives_it(read, seed, wraps, kind, set_in_extension):
    rng, kind = np.random.default_rng(seed), np.dtype("f4" if kind == "u4" else kind)
    picture, uvs = rng.integers(0, 256, (3, 5, 3), np.uint8), rng.uniform(-(kind.kind != "u"), 1, (4, 2))
    most = 1 if kind.kind == "f" else np.iinfo(kind).max
    stored, offset, angle, scale = (uvs * most).astype(kind), rng.normal(size=2), rng.normal(), rng.normal(0, 3, 2)
    moved = {"offset": offset.tolist(), "rotation": angle, "scale": scale.tolist()}
    moved |= {"texCoord": 1} if set_in_extension else {}
    material = painted(texCoord=int(not set_in_extension), extensions={"KHR_texture_transform": moved})
    sampler = {"wrapS": wraps[0], "wrapT": wraps[1]}
    surface = read(square(material, picture=picture, sampler=sampler, TEXCOORD_1=stored))

    face, weights = rng.integers(2, size=200), rng.dirichlet((1, 1, 1), 200)
    u, v = (np.einsum("pc,pcn->pn", weights, (stored / most)[FRONT.reshape(2, 3)[face]]) * scale).T
    spots = offset[0] + u * np.cos(angle) + v * np.sin(angle), offset[1] - u * np.sin(angle) + v * np.cos(angle)
    rules = {REPEAT: lambda x: x % 1, CLAMP: lambda x: x.clip(0, 0.999), MIRROR: lambda x: 1 - abs(x % 2 - 1)}
    col, row = ((rules[wrap](x) * side).astype(int) for wrap, x, side in zip(wraps, spots, (5, 3), strict=True))
    is_right = np.isclose(surface.look(face, weights, 0).colours, linear(picture[row, col]), atol=1e-4).all(axis=1)
    assert is_right.mean() > 0.98  # A point may lie on the edge of a texel.


def test_a_textures_rotation_is_that_of_the_extensions_example(read):
    """It shows the lower left quarter of the picture, turned clockwise."""
    picture = np.zeros((4, 4, 3), np.uint8)
    picture[2:, :2] = FOUR[..., :3]
    moved = {"KHR_texture_transform": {"offset": [0, 1], "rotation": np.pi / 2, "scale": [0.5, 0.5]}}
    found = drawn(read(square(painted(extensions=moved), picture=picture)))
    assert difference(found, drawn(read(square(picture=np.rot90(FOUR, -1))))) < 0.5


def interleaved():
    document = square()
    document["buffers"][0] = {"uri": inline(b"skip" + np.hstack([CORNERS, UV]).tobytes()), "byteLength": 84}
    document["bufferViews"][0] |= {"byteOffset": 4, "byteLength": 80, "byteStride": 20}
    document["accessors"][1] |= {"bufferView": 0, "byteOffset": 12}
    return document


def sparse():
    document = square(extra=[np.uint8([2]), CORNERS[2:3]], POSITION=CORNERS * np.float32([[1], [1], [5], [1]]))
    parts = {"indices": {"bufferView": 0, "componentType": 5121}, "values": {"bufferView": 1}}
    document["accessors"][2]["sparse"] = {"count": 1, **parts}
    return document


def skinned():
    """Bound at half its height, to a joint that doubles it. Its own node's transform must be ignored."""
    nodes = [{"mesh": 0, "skin": 0, "scale": [9, 1, 1]}, {"scale": [1, 8, 1]}]
    return square(
        extra=[np.float32([np.diag([1, 0.25, 1, 1])])],
        POSITION=CORNERS * np.float32([1, 0.5, 1]),
        JOINTS_0=np.zeros((4, 4), np.uint8),
        WEIGHTS_0=np.uint8([[255, 0, 0, 0]] * 4),
        nodes=nodes,
        skins=[{"joints": [1], "inverseBindMatrices": 0}],
    )


QUARTER, STRETCH = [0, 0, 0.5**0.5, 0.5**0.5], CORNERS * np.float32([0, 2, 0])
HIDDEN = {"mesh": 0, "translation": [3, 0, 0], "extensions": {"KHR_node_visibility": {"visible": False}}}
LIKE_THE_PLAIN_SQUARE = {
    "fan": square(indices=np.uint8([0, 1, 2, 3]), primitive={"mode": 6}),
    "strip": square(indices=np.uint32([1, 2, 0, 3]), primitive={"mode": 5}),
    "no indices": square(POSITION=CORNERS[FRONT], TEXCOORD_0=UV[FRONT], primitive={"indices": None}),
    "quantised": square(POSITION=np.int16(CORNERS * 900), NORMAL=np.int8([[0, 0, 127]] * 4)),
    "interleaved": interleaved(),
    "sparse": sparse(),
    "skin": skinned(),
    "morph": square(
        extra=[STRETCH],
        POSITION=CORNERS - STRETCH / 4,
        primitive={"targets": [{"POSITION": 0}]},
        nodes=[{"mesh": 0, "weights": [0.25]}],
    ),
    "nested nodes": square(
        POSITION=np.roll(CORNERS, 1, axis=0) * np.float32([0.5, 1, 1]),
        nodes=[{"rotation": QUARTER, "children": [1]}, {"mesh": 0, "scale": [2, 1, 1]}],
    ),
    "mirror": square(
        POSITION=CORNERS * np.float32([-1, 1, 1]),
        indices=FRONT[::-1],
        NORMAL=np.float32([[0, 0, 1]] * 4),
        nodes=[{"mesh": 0, "scale": [-1, 1, 1]}],
    ),
    "second scene": square(
        scene=1, scenes=[{"nodes": [0]}, {"nodes": [1]}], nodes=[{"mesh": 0, "rotation": QUARTER}, {"mesh": 0}]
    ),
    "hidden node": square(scenes=[{"nodes": [0, 1]}], nodes=[{"mesh": 0}, HIDDEN]),
    "opaque ignores alpha": square(picture=FOUR * np.uint8([1, 1, 1, 0])),
    "blend with no alpha": square(painted() | {"alphaMode": "BLEND"}),
    "seen from behind": square(painted() | {"doubleSided": True}, indices=FRONT[::-1]),
    "both windings": square(painted() | {"doubleSided": True}, indices=np.hstack([FRONT[::-1], FRONT])),
    "emissive map with no factor": square(painted() | {"emissiveTexture": {"index": 0}}),
}


@pytest.mark.parametrize("name", LIKE_THE_PLAIN_SQUARE)
def test_files_that_describe_one_thing_look_alike(read, name):
    surface = read(LIKE_THE_PLAIN_SQUARE[name])
    assert not surface.flaw and difference(drawn(surface), drawn(read(square()))) < 0.5


def test_colours_multiply_as_light(read):
    grey, shades = np.full((1, 1, 3), 188, np.uint8), np.uint16([[65535, 32768, 16384]] * 4)  # The grey is a half.
    material = {"pbrMetallicRoughness": painted()["pbrMetallicRoughness"] | {"baseColorFactor": [0.5, 1, 1, 1]}}
    found = middle(read(square(material, picture=grey, COLOR_0=shades)))
    np.testing.assert_allclose(found, middle(read(square(tinted(0.25, 0.25, 0.125, 1)))), atol=1)


@settings(max_examples=10)
@given(seeds)
def test_a_back_is_lit_as_a_front_is_if_it_is_drawn(read, seed):
    rng = np.random.default_rng(seed)
    normals, rotation = np.float32(rng.normal([0, 0, 2], 0.5, (4, 3))), Rotation.from_rotvec(rng.uniform(-0.6, 0.6, 3))
    material = tinted(1, 0.4, 0.1, 1, emissiveFactor=[0, 0, 0.3 * rng.integers(2)])
    front = drawn(read(square(material, NORMAL=normals)), rotation.as_matrix())
    backs = (square(material | {"doubleSided": x}, NORMAL=-normals, indices=FRONT[::-1]) for x in (True, False))
    shown, culled = (drawn(read(back), rotation.as_matrix()) for back in backs)
    assert difference(shown, front) < 0.5 and (culled == 255).all()


@pytest.mark.parametrize(
    "material",
    [
        {"emissiveFactor": [0.5, 0.2, 0]},
        {"emissiveFactor": [1, 0.4, 0], "emissiveTexture": {"index": 0}},
        {"emissiveFactor": [0.1, 0.04, 0], "extensions": {"KHR_materials_emissive_strength": {"emissiveStrength": 5}}},
        tinted(0.5, 0.2, 0, 1, extensions={"KHR_materials_unlit": {}}),
    ],
)
def test_emitted_light_is_the_same_from_any_side(read, material):
    black_metal = {"pbrMetallicRoughness": {"baseColorFactor": [0, 0, 0, 1]}}
    surface = read(square(black_metal | material, picture=np.full((1, 1, 3), 188, np.uint8)))
    for rotation in (np.eye(3), TILTED @ TILTED):
        np.testing.assert_allclose(middle(surface, rotation), 255 * np.array([0.5, 0.2, 0]) ** (1 / 2.2), atol=2)


@pytest.mark.parametrize("glowing", [0, 1])
def test_a_glow_stays_on_its_own_faces(read, glowing):
    def pair(factor):
        document = square(scenes=[{"nodes": [0, 1]}], nodes=[{"mesh": 0}, {"mesh": 1, "translation": [3, 0, 0]}])
        document["meshes"].append({"primitives": [document["meshes"][0]["primitives"][0] | {"material": 1}]})
        document["materials"].insert(glowing, painted() | {"emissiveFactor": factor})
        return np.split(drawn(read(document), np.eye(3)), 2, axis=1)

    lit, plain = pair([0.3] * 3), pair([0] * 3)
    assert (lit[1 - glowing] == plain[1 - glowing]).all() and (lit[glowing] - plain[glowing]).mean() > 10


@pytest.mark.parametrize("uvs, mirror", [(UV, 1), (UV[[1, 0, 3, 2]], -1)])
def test_a_normal_map_tilts_to_the_right_and_to_the_top_of_its_picture(read, uvs, mirror):
    tilt = np.array([0.36, 0.48, 0.8])
    picture = np.uint8([[(127.5 * (tilt + 1)).round()]])
    surface = read(square({"normalTexture": {"index": 0}}, picture=picture, TEXCOORD_0=uvs))
    normals = surface.look(np.arange(2), np.full((2, 3), 1 / 3), 0).normals
    np.testing.assert_allclose(normals, [tilt * [mirror, 1, 1]] * 2, atol=0.01)


def test_what_cannot_be_drawn_is_reported_also_from_the_cache(tmp_path):
    holed, outlined = FOUR.copy(), square()
    holed[0, 0, 3] = 0
    outlined["meshes"][0]["primitives"].append(outlined["meshes"][0]["primitives"][0] | {"mode": 1})
    glass = {"KHR_materials_transmission": {"transmissionFactor": 0.9}}
    cases = {
        "blend": (square(tinted(1, 0, 0, 0.5, alphaMode="BLEND")), "see-through"),
        "glass": (square(tinted(1, 0, 0, 1, extensions=glass)), "see-through"),
        "mask": (square(painted() | {"alphaMode": "MASK"}, picture=holed), "cut out"),
        "invisible": (square(tinted(1, 0, 0, 0, alphaMode="BLEND")), "no triangles that can be seen"),
        "required": (square(extensionsRequired=["KHR_materials_sheen"]), "KHR_materials_sheen"),
        "instanced": (square(nodes=[{"mesh": 0, "extensions": {"EXT_mesh_gpu_instancing": {}}}]), "gpu_instancing"),
        "no uvs": (square(TEXCOORD_0=None), "no UVs"),
        "no material": (square(materials=[]), "damaged"),
        "past the end": (square(indices=FRONT + 1), "damaged"),
        "loop": (square(nodes=[{"mesh": 0, "children": [0]}]), "own ancestors"),
    }
    for name, document in [("outlined", outlined), *((name, case[0]) for name, case in cases.items())]:
        (tmp_path / f"{name}.gltf").write_text(json.dumps(document))
    for _ in range(2):
        with pytest.warns(SkippedItemWarning) as caught:
            env = vg.make(TASK, sample_dir=tmp_path, split=None, render_size=SIDE)
        assert env.bank.skipped.keys() == {f"{name}.gltf" for name in cases}
        assert all(cause in env.bank.skipped[f"{name}.gltf"] for name, (_, cause) in cases.items())
        assert any("lines and points of 'outlined.gltf'" in str(warning.message) for warning in caught)
    stored = {"object_path": "blend.gltf", "secret_yaw": 0, "secret_pitch": 0, "secret_roll": 0}
    assert (np.asarray(env.render(env.from_init_state(stored))) < 255).any()  # A stored episode still opens.


def places_in(tree, path=()):
    yield path
    for key in tree if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ():
        yield from places_in(tree[key], (*path, key))


@settings(max_examples=150)
@given(st.data(), st.sampled_from([None, -1, 0, 1, 3, 10**12, 1e30, "x", [], {}, [0], [1, 2]]))
def test_a_damaged_document_is_drawn_or_refused(read, data, junk):
    document = json.loads(json.dumps(data.draw(st.sampled_from([*LIKE_THE_PLAIN_SQUARE.values()]))))
    *path, last = data.draw(st.sampled_from([*places_in(document)][1:]))
    functools.reduce(lambda tree, key: tree[key], path, document)[last] = junk
    try:
        surface = read(document)
    except ValueError:
        return
    assert np.isfinite(baking.bake(surface, 64, (16, 16))["corners"]).all()
