import jax
import numpy as np
import pytest
from helpers import assert_same, assert_share, assert_uniform, difference, fresh, make, one, play, reference_frame


@pytest.mark.parametrize(
    ("level", "median", "singles", "twins", "frame"), [("easy", 7, 210, 129, (17, 16)), ("hard", 11, 108, 37, (21, 20))]
)
def test_pieces_match_the_reference(level, median, singles, twins, frame):
    env = make(f"patch_reassembly/{level}", filter_instances=False)
    states, pieces = fresh(env, 8000), env.task.num_patches
    shapes = np.asarray(jax.vmap(env.observe)(states)["shapes"]).reshape(8000, pieces, -1)
    assert np.median(shapes.sum(-1)) == median
    assert_share(shapes.sum(-1) == 1, singles, 2000 * pieces)
    assert_share((shapes[:, :, None] == shapes[:, None]).all(-1).sum(axis=(1, 2)) > pieces, twins, 2000)
    parked = np.asarray(jax.vmap(lambda task: task.cells(task.parking))(states.task))
    assert (
        tuple(np.median(np.ptp(parked, axis=(1, 2)) + 3, axis=0)) == frame == tuple(np.array(env.frame_shape[:2]) // 40)
    )


def test_first_cells_are_drawn_uniformly_and_in_order():
    assert_uniform(fresh(make("patch_reassembly/easy", grid_size=(2, 2), num_patches=4), 4000).task.tiling, 24)


@pytest.mark.slow
@pytest.mark.parametrize(("size", "pieces"), [((1, 1), 1), ((2, 7), 3), ((7, 2), 9), ((5, 5), 25), ((16, 16), 12)])
def test_other_sizes_work_in_both_bodies(size, pieces):
    options = {"grid_size": size, "num_patches": pieces, "max_steps": 30}
    env, forced = make("patch_reassembly/easy", **options), make("patch_reassembly/easy", kernels="jax", **options)
    states = fresh(env, 8)
    assert_same(states, fresh(forced, 8))
    state = one(states, 0)
    assert_same(env.render(state), forced.render(state))
    assert play(env, state, env.solve(state))[1].reward == 1


@pytest.mark.parametrize("resolution", [None, 128])
def test_every_parked_cell_is_in_the_frame(resolution):
    """Among the 32 instances that spread widest, each colour covers an area in proportion to its piece."""
    env = make("patch_reassembly/hard", resolution=resolution)
    states = fresh(make("patch_reassembly/hard", filter_instances=False), 8000)
    parked = np.asarray(jax.vmap(lambda task: task.cells(task.parking))(states.task))
    colours = [(66, 189, 167), (128, 127, 204), (65, 175, 86), (66, 144, 225), (182, 187, 179), (191, 142, 73)]
    for index in np.argsort(np.ptp(parked, axis=(1, 2)).max(axis=1))[-32:]:
        state = one(states, index)
        frame, cells = np.asarray(env.render(state)), np.bincount(state.task.tiling.ravel())
        areas = np.array([(frame == colour).all(-1).sum() for colour in colours])
        cell_area = np.ceil(np.sqrt((areas / cells).max())) ** 2
        assert np.ceil(areas / cell_area).tolist() == cells.tolist()


BARS = {"patches": [[[0, 0], [0, 1], [0, 2]], [[1, 0], [1, 1], [1, 2]]]}


def test_any_tiling_wins_and_nothing_hangs_over_an_edge():
    env = make("patch_reassembly/easy", grid_size=(2, 3), num_patches=2)
    state = env.from_init_state(BARS)
    assert env.reasons[env.step(state, env.action("place", 0, 0, 1))[1].reason] == "does_not_fit"
    assert env.reasons[env.step(state, env.action("remove", 0))[1].reason] == "not_on_board"
    assert play(env, state, [("place", 0, 1, 0), ("place", 1, 0, 0), ("stop",)])[1].reward == 1


def test_padding_uses_wrong_placements_or_else_removals():
    env = make("patch_reassembly/hard")
    state = env.reset(jax.random.key(0))
    names = [move[0] for move in env.solve(state, num_steps=15)]
    assert names == ["place"] * 15 + ["stop"]

    env = make("patch_reassembly/easy", grid_size=(1, 1), num_patches=1, max_steps=30)
    place = ("place", 0, 0, 0)
    assert env.solve(env.reset(jax.random.key(0)), num_steps=2) == [place, ("remove", 0), place, ("stop",)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"current_state": [[0, 0], [0, 0]]}, "piece 1 is not parked and does not fit"),
        ({"parking_slot": [[9, 9], [0, 4]]}, "parking_slot does not go with patches"),
        ({"patches": [[[0, 0]], [[1, 0]]]}, "exactly once"),
    ],
)
def test_impossible_states_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        make("patch_reassembly/easy", grid_size=(2, 3), num_patches=2).from_init_state(BARS | change)


def test_picture_is_the_references_but_for_the_font():
    tiling = np.array([list(map(int, row)) for row in ["222223", "222003", "420003", "440033", "444013", "444111"]])
    env = make("patch_reassembly/easy")
    state = env.from_init_state({"patches": [np.argwhere(tiling == piece) for piece in range(5)]})
    ours, frame = np.asarray(env.render(state))[:, :600], reference_frame("patch_reassembly")[:, :600]
    assert difference(ours, frame) < 2
    assert_same(ours[2::40], frame[2::40])
    assert_same(ours[:, 2::40], frame[:, 2::40])
