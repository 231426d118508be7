import json
import struct

import numpy as np
import pytest
import trimesh
from helpers import ROOT, assert_same, difference, fresh, make, one, python, reference_file, reference_frame
from PIL import Image
from trimesh.visual.material import PBRMaterial

import visgym_jax as vg
from visgym_jax.data.banks.dataset import SkippedItemWarning
from visgym_jax.data.meshes import gltf

TASK = "mental_rotation_3d_objaverse/hard"
RED, GREEN, BLUE, YELLOW = COLOURS = np.array([(255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 0)], np.uint8)


def portraits(folder, **options):
    bank = vg.make(TASK, split=None, sample_dir=folder, **options).bank
    slots = {name: int(bank.slot(bank.data.item(number))) for number, name in enumerate(bank.data.names)}
    return {name: np.asarray(bank.arrays["portrait"][slot]) for name, slot in slots.items() if slot >= 0}


def hue(pixel):
    return (255 * (np.asarray(pixel) > 0.6 * np.max(pixel))).tolist()


def card():
    """A square that shows a picture: red and green above, blue and yellow below."""
    picture = Image.fromarray(COLOURS.reshape(2, 2, 3)).resize((64, 64), Image.Resampling.NEAREST)
    points = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)])
    visual = trimesh.visual.TextureVisuals(points[:, :2], PBRMaterial(baseColorTexture=picture, metallicFactor=0))
    return trimesh.Trimesh(points, [(0, 1, 2), (0, 2, 3)], visual=visual, process=False)


def save_gltf(folder, edit=lambda header: None):
    """The card as `card.gltf`, with its buffer and its texture in files beside it."""
    folder.mkdir(parents=True)
    files = trimesh.exchange.gltf.export_gltf(card(), merge_buffers=True)
    header = json.loads(files.pop("model.gltf"))
    (folder / "my data.bin").write_bytes(*files.values())
    card().visual.material.baseColorTexture.save(folder / "skin.png")
    header["buffers"][0]["uri"], header["images"] = "my%20data.bin", [{"uri": "skin.png"}]
    edit(header)
    (folder / "card.gltf").write_text(json.dumps(header))
    return folder / "card.gltf"


def test_textures_lie_the_right_way_up_however_the_file_is_saved(tmp_path):
    card().export(tmp_path / "card.glb")
    (tmp_path / "misnamed.GLTF").write_bytes((tmp_path / "card.glb").read_bytes().replace(b"trimesh", b"another"))
    text = save_gltf(tmp_path / "a").read_text()
    for encoding in ("utf-8-sig", "utf-16"):
        save_gltf(tmp_path / encoding).write_text(text.replace(", ", ",\r\n"), encoding)
    found = portraits(tmp_path)
    assert len(found) == 5
    for picture in found.values():
        assert_same(picture, found["card.glb"])
        assert [hue(picture[row, col]) for row in (32, 96) for col in (40, 88)] == COLOURS.tolist()
    plain = portraits(tmp_path, use_textures=False)["card.glb"]
    assert np.ptp(plain, axis=-1).max() == 0 and plain[64, 64, 0] < 200


def test_a_changed_texture_is_noticed(tmp_path):
    save_gltf(tmp_path / "a")
    assert hue(portraits(tmp_path)["a/card.gltf"][32, 40]) == RED.tolist()
    Image.new("RGB", (8, 8), "blue").save(tmp_path / "a/skin.png")
    assert hue(portraits(tmp_path)["a/card.gltf"][32, 40]) == BLUE.tolist()


def test_nodes_place_mirror_and_repeat_meshes_with_vertex_colours(tmp_path):
    scene, (red, blue) = trimesh.Scene(), [trimesh.creation.box(), trimesh.creation.box()]
    red.visual.vertex_colors, blue.visual.vertex_colors = RED, BLUE
    scene.graph.update("arm", matrix=trimesh.transformations.rotation_matrix(np.pi / 2, [0, 0, 1]))
    scene.add_geometry(red, "top", "red", "arm", trimesh.transformations.translation_matrix([2, 0, 0]))
    scene.add_geometry(blue, "middle")
    scene.graph.update("low", matrix=[[-1, 0, 0, 0], [0, 1, 0, -2], [0, 0, 1, 0], [0, 0, 0, 1]], geometry="red")
    scene.export(tmp_path / "tower.glb")
    picture = portraits(tmp_path)["tower.glb"]
    assert [hue(picture[row, 64]) for row in (12, 38, 64, 116)] == [
        RED.tolist(),
        [255] * 3,
        BLUE.tolist(),
        RED.tolist(),
    ]
    assert difference(picture[:20], picture[:-21:-1]) < 1


def test_a_mesh_of_200000_faces_keeps_its_outline_and_colours(tmp_path):
    ring = trimesh.creation.torus(1, 0.35, 500, 200)
    x, y, _ = ring.vertices.T
    ring.vertices[:, 1] += 0.3 * np.sin(3 * x)
    ring.visual.vertex_colors = COLOURS[2 * (y > 0) + (x > 0)]
    ring.export(tmp_path / "ring.glb")
    assert len(ring.faces) == 200_000
    reduced, whole = (portraits(tmp_path, downsample_faces=faces)["ring.glb"] for faces in (0, 200_000))
    assert vg.make(TASK, split=None, sample_dir=tmp_path).bank.arrays["corners"].shape[-1] == 912
    outlines = [(picture < 255).any(axis=-1) for picture in (reduced, whole)]
    assert (outlines[0] != outlines[1]).sum() < 0.05 * outlines[1].sum() and difference(reduced, whole) < 4


def test_bad_meshes_are_skipped_by_name(tmp_path):
    card().export(tmp_path / "good.glb")
    good = (tmp_path / "good.glb").read_bytes()
    trimesh.PointCloud(np.eye(3)).export(tmp_path / "points.glb")
    trimesh.Trimesh(np.zeros((3, 3)), [(0, 1, 2)], process=False).export(tmp_path / "flat.glb")
    for name, content in {"empty": b"", "cut": good[:-200], "noise": bytes(range(256)), "short": b"glTF"}.items():
        (tmp_path / f"{name}.glb").write_bytes(content)
    with (tmp_path / "huge.glb").open("wb") as file:
        file.truncate(gltf.MAX_BYTES + 1)
    (tmp_path / "deep.glb").write_bytes(b"glTF" + struct.pack("<4I", 2, 0, 99_999, 0) + b"[" * 99_999)
    save_gltf(tmp_path / "many", lambda header: [array.update(count=10**9) for array in header["accessors"]])
    save_gltf(tmp_path / "loop", lambda header: header.update(nodes=[{"children": [1]}, {"children": [0, 1]}]))
    save_gltf(tmp_path / "draco", lambda header: header.update(extensionsRequired=["KHR_draco_mesh_compression"]))
    save_gltf(tmp_path / "lost").with_name("skin.png").unlink()
    save_gltf(tmp_path / "torn").with_name("skin.png").write_bytes(b"not a picture")
    with pytest.warns(SkippedItemWarning) as warnings:
        skipped = vg.make(TASK, split=None, sample_dir=tmp_path).bank.skipped
    causes = {
        "empty.glb": "empty",
        "cut.glb": "damaged",
        "noise.glb": "not a valid glTF",
        "short.glb": "not a valid glTF",
        "deep.glb": "not a valid glTF",
        "points.glb": "no triangles",
        "flat.glb": "any area",
        "huge.glb": "over the limit",
        "many/card.gltf": "over the limit",
        "loop/card.gltf": "tree",
        "draco/card.gltf": "compressed",
        "lost/card.gltf": "missing",
        "torn/card.gltf": "texture",
    }
    assert skipped.keys() == causes.keys()
    for name, cause in causes.items():
        assert cause in skipped[name] and any(name in str(warning.message) for warning in warnings)


@pytest.mark.parametrize("field", ["buffers", "images"])
@pytest.mark.parametrize(
    "link", ["../b/{}", "%2e%2e/b/{}", "..\\b\\{}", "{root}/b/{}", "file://{root}/b/{}", "link/{}"]
)
def test_nothing_is_read_from_outside_the_files_folder(tmp_path, field, link):
    save_gltf(tmp_path / "b")
    uri = link.format("skin.png" if field == "images" else "my data.bin", root=tmp_path)
    path = save_gltf(tmp_path / "a", lambda header: header[field][0].update(uri=uri))
    (tmp_path / "a/link").symlink_to(tmp_path / "b")
    with pytest.raises(ValueError, match="outside its folder"):
        gltf.read_mesh(path, textures=True)


@pytest.mark.slow
def test_arbitrary_states_on_files_stay_between_the_guards(tmp_path):
    """The sweep over all tasks draws toys, which have another kernel."""
    save_gltf(tmp_path / "meshes")
    variables = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path), "VIS_GYM_3D_DIR": str(tmp_path / "meshes")}
    assert python(ROOT / "tests/guarded.py", "10", TASK, cwd=tmp_path, **variables).split() == [TASK]


def test_stored_angles_stand_in_for_a_missing_matrix():
    env = make(TASK)
    state = one(fresh(env, 1024), 0)
    stored = env.to_init_state(state)
    del stored["current_rot"]
    np.testing.assert_allclose(env.from_init_state(stored).task.rotation, state.task.rotation, atol=1e-5)
    with pytest.raises(ValueError, match="there is no mesh 'gone"):
        env.from_init_state(stored | {"object_path": "gone.glb"})


@pytest.mark.parametrize(("faces", "error"), [(0, 9), (4000, 5)])
def test_picture_matches_the_references(faces, error):
    found = portraits(reference_file("data/meshes"), downsample_faces=faces)
    ours, theirs = found["glbs/000-000/milk_truck.glb"], reference_frame("mental_rotation_3d_objaverse")[:, :128]
    assert len(found) == 6 and difference(ours, theirs) < error
    assert ((ours < 255).any(axis=-1) != (theirs < 255).any(axis=-1)).mean() < 0.03
