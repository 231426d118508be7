"""Every call returns, or raises, on a level that no reset would give: walled in, unsolvable or out of range."""

import contextlib

import jax
import numpy as np
import pytest
from every_task import a_few_tasks, some
from guarded import spoilt
from helpers import make, one, play

import visgym_jax as vg
from visgym_jax.core.interfaces import Solver
from visgym_jax.tasks.mazes import CUT_OFF, WALL, WAYS


def level_of(task_id, **options):
    env = make(task_id, **options)
    return env, jax.device_get(env.reset(jax.random.key(0)))


def edited(state, **fields):
    return state._replace(task=state.task._replace(**fields))


def with_cells(maze, cells, value):
    distances = maze.distances.copy()
    distances[*np.transpose(cells)] = value
    return maze._replace(distances=distances)


BROKEN_MAZES = {
    "walled in": lambda maze: with_cells(maze, maze.agent + WAYS, WALL),
    "cut off": lambda maze: with_cells(maze, np.argwhere(maze.distances > 0), CUT_OFF),
    "flat": lambda maze: maze._replace(distances=np.full_like(maze.distances, 5)),
    "blocked halfway": lambda maze: with_cells(maze, np.argwhere(maze.distances == 4), WALL),
    "in a wall": lambda maze: with_cells(maze, [maze.agent], WALL),
    "agent outside": lambda maze: maze._replace(agent=np.int32([99, -7])),
    "target outside": lambda maze: maze._replace(target=np.int32([99, -7])),
}


@pytest.mark.parametrize("task_id", ["maze_2d/easy", "maze_3d/easy"])
def test_a_maze_with_no_way_has_no_solution(task_id):
    env, state = level_of(task_id)
    for spoil in BROKEN_MAZES.values():
        is_flat = task_id.startswith("maze_2d")
        level = state._replace(task=spoil(state.task)) if is_flat else edited(state, maze=spoil(state.task.maze))
        env.step(level, env.oracle(level))
        jax.block_until_ready((env.distance(level), env.render_goal(level)))
        with pytest.raises(vg.NoSolutionError):
            env.solve(level)
        assert not env.mutate(jax.random.key(0), level).done


def test_an_equation_that_cannot_be_mended_has_no_solution():
    env, state = level_of("matchstick_equation/easy")
    ones = np.where(state.task.equation < 10, 1, state.task.equation).astype(state.task.equation.dtype)
    ones[0] = 7  # Only this digit can spare a match.
    with pytest.raises(vg.NoSolutionError):
        env.solve(edited(state, equation=ones))


@pytest.mark.parametrize("entry", [np.inf, np.nan, -1])
def test_a_matrix_that_is_no_rotation_is_refused(entry):
    env, state = level_of("mental_rotation_3d_cube/easy")
    with pytest.raises(ValueError, match="not a rotation"):
        env.solve(edited(state, rotation=np.diag(np.float32([entry, 1, 1]))), strategy="axis-angle")


def test_a_board_far_beyond_the_cap_mutates_into_one_that_can_be_won():
    env, state = level_of("sliding_block/hard")
    far = edited(state, target=state.task.current[[0, 1, 3, 2, 4, 5, 6, 7, 8, 9]])
    level = env.mutate(jax.random.key(0), far)
    assert play(env, level, env.solve(level))[1].reward == 1


@pytest.mark.parametrize("moves", [0, 1, 4])
def test_one_short_search_says_what_playing_the_oracle_would(moves):
    solver = make("sliding_block/easy").solver
    boards = jax.vmap(make("sliding_block/easy").reset)(jax.random.split(jax.random.key(0), 48), np.linspace(0, 1, 48))
    quick = jax.vmap(lambda board: solver.oracle_wins(board, moves))(boards.task)
    assert moves == 0 or 0 < quick.sum() < len(quick)
    assert (quick == jax.vmap(lambda board: Solver.oracle_wins(solver, board, moves))(boards.task)).all()


@a_few_tasks
def test_solving_an_arbitrary_level_ends(task_id):
    env, rng = make(task_id), np.random.default_rng(0)
    levels = jax.tree.map(lambda leaf: np.asarray(leaf)[:4], some(env))
    for spoil in (lambda leaf: spoilt(rng, leaf), rng.permutation):
        wild = jax.tree.map(spoil, levels)
        for number in range(1 if task_id.startswith("fetch") else 4):
            for strategy in env.solver.strategies or [None]:
                with contextlib.suppress(ValueError, IndexError), np.errstate(all="ignore"):
                    assert env.solve(one(wild, number), strategy=strategy)[-1] == ("stop",)
