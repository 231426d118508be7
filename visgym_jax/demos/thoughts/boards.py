"""Thoughts in the tasks that are played on a grid."""

import itertools

import numpy as np
from jaxtyping import Int

from visgym_jax.demos.thoughts.moment import Moment, counted, listed
from visgym_jax.tasks.equations import SYMBOLS, to_text
from visgym_jax.tasks.generators.mazes import WALL, WAYS
from visgym_jax.tasks.maze_3d import HEADINGS
from visgym_jax.tasks.sliding_block import Boards
from visgym_jax.tasks.sliding_boards import COLS
from visgym_jax.text.sliding_block import WAY_NAMES

_MAZE_WAYS = ("right", "up", "left", "down")


def maze(at: Moment) -> str:
    state = at.now
    if at.stops:
        return at.pick("I am standing on the target.", "I have reached the target.", "My cell is the target's.")
    offsets = zip((state.target - state.agent).tolist(), (("up", "down"), ("left", "right")), strict=True)
    apart = [f"{counted(abs(cells), 'cell')} {ways[cells > 0]}" for cells, ways in offsets if cells]
    around, way = state.distance_at(state.agent + WAYS), int(at.args[0])
    place = f"The target is {listed(apart)} from me." if apart else "I am on the target."
    free = listed(name for name, distance in zip(_MAZE_WAYS, around, strict=True) if distance != WALL)
    seen = f"{place} {at.pick(f'I can go {free}.', f'The walls let me go {free}.', f'Open ways: {free}.')}"
    if around[way] >= state.distance_at(state.agent):
        return f"{seen} I first {at.pick('try', 'explore')} one step {_MAZE_WAYS[way]}, off the shortest way."
    step = _MAZE_WAYS[way]
    return f"{seen} {at.pick(f'The shortest way goes {step}.', f'Going {step} brings me nearer along the path.')}"


def corridor(at: Moment) -> str:
    """It reads only the cells straight ahead, as far as the first wall."""
    if at.stops:
        return at.pick("The red ball is right in front of me, and large.", "The ball looms close, so this is its cell.")
    maze, step = at.now.maze, HEADINGS[at.now.heading]
    line = (maze.agent + count * step for count in itertools.count(1))
    ahead = [cell.tolist() for cell in itertools.takewhile(lambda cell: maze.distance_at(cell) != WALL, line)]
    if maze.target.tolist() in ahead:
        seen = f"The red ball is {counted(1 + ahead.index(maze.target.tolist()), 'cell')} ahead."
    elif ahead:
        length = counted(len(ahead), "cell")
        seen = at.pick(f"The corridor runs on for {length}.", f"I can walk {length} before the next wall.")
    else:
        seen = at.pick("A wall is right in front of me.", "I am facing a wall.")
    if at.name == "move":
        return f"{seen} {at.pick('I step forward.', 'I walk on.', 'I go ahead by one cell.')}"
    side = ("left", "right", "round")[int(at.args[0]) - 1]
    return f"{seen} {at.pick(f'I turn {side} to see what is there.', f'I turn {side} and look.')}"


def blocks(at: Moment) -> str:
    def gaps_in(state: Boards) -> Int[np.ndarray, " blocks"]:
        return abs(np.subtract(np.divmod(state.current, COLS), np.divmod(state.target, COLS))).sum(axis=0)

    gaps = gaps_in(at.now)
    wrong = (np.flatnonzero(gaps) + 1).tolist()
    seen = at.pick("Every block stands where the target has it.", "The two boards agree.")
    if wrong:
        seen = at.pick(f"Not yet in place: {listed(wrong)}.", f"The boards differ in {counted(len(wrong), 'block')}.")
    if at.stops:
        return seen
    block, way = map(int, at.args)
    is_nearer = gaps_in(at.next)[block - 1] < gaps[block - 1]
    effect = "brings it nearer to its place" if is_nearer else "takes it further from its place, but frees some room"
    return f"{seen} Block {block} {at.pick('can slide', 'is free to go')} {WAY_NAMES[way]}, which {effect}."


def patches(at: Moment) -> str:
    if at.stops:
        return at.pick("The pieces cover the whole board.", "No piece is parked, and no cell is empty.")
    state, piece = at.now, int(at.args[0])
    parked = np.flatnonzero(state.parked).tolist()
    seen = at.pick(f"Still parked: {listed(parked or ['none'])}.", f"I have {counted(len(parked), 'piece')} to lay.")
    size = counted(int((state.tiling == piece).sum()), "cell")
    if at.name == "remove":
        return f"{seen} I take piece {piece} off the board, to free its {size}."
    spot = "row {}, column {}".format(*map(int, at.args[1:]))
    return f"{seen} Piece {piece} has {size}, and {at.pick('fits', 'has room')} with its anchor at {spot}."


def equation(at: Moment) -> str:
    text, is_true = to_text(at.now.equation), at.turn.env.task.solved
    if at.stops:
        return at.pick(f"{text} is true.", f"It now reads {text}, which holds.")
    seen = at.pick(f"{text} is false.", f"It reads {text}, which does not hold.") if not is_true(at.now) else f"{text}."
    if at.name == "undo":
        return f"{seen} {at.pick('I take my last move back.', 'I undo that, to have the move again.')}"
    before, after = at.now.equation, at.next.equation
    source, goal = (f"{SYMBOLS[before[int(x)]]} at index {int(x)} into {SYMBOLS[after[int(x)]]}" for x in at.args[::2])
    verdict = "which is true" if is_true(at.next) else "which is not yet true"
    return f"{seen} One match turns the {source}, and the {goal}. That gives {to_text(after)}, {verdict}."
