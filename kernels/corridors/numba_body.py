"""The grid ray caster's CPU body. Each row of a frame is a few runs, copied from the shaded strips."""

import numpy as np
from jaxtyping import Bool, Int32, Int64, UInt8

from visgym_jax.kernels.corridors.scene import Outlook, Strips
from visgym_jax.runtime.compiling import compiled, inlined
from visgym_jax.runtime.moves import (
    LONG_RUN,
    address,
    copy,
    copy_roughly,
    emit_row,
    finish_rows,
    row_buffer,
    row_in,
    send_run,
)

_FIRST, _STOP, _CROSSING, _SEES_BALL = range(4)  # The columns of `runs`.


def draw(strips: Strips, out: UInt8[np.ndarray, "batch height width 3"], scenes: Outlook) -> None:
    width = out.shape[2]
    # A run has at least one column, so there are at most `width` runs.
    _draw(out, *scenes, *strips, np.empty((width, 4), np.int64), row_buffer(width))


@inlined
def _cast(
    runs: Int64[np.ndarray, "width 4"],
    walls: Bool[np.ndarray, "rows cols"],
    pose: Int32[np.ndarray, "3 2"],
    cells: Int32[np.ndarray, "beams crossings 2"],
    edges: Int32[np.ndarray, " beams+1"],
) -> int:
    """Casts every beam, merges neighbours that end alike into `runs` of columns, and returns the number of runs."""
    count, down, across = 0, pose[1, 0], pose[1, 1]
    for beam in range(len(cells)):
        row, col, sees_ball, crossing = np.int64(pose[0, 0]), np.int64(pose[0, 1]), False, 0
        for crossing in range(cells.shape[1]):
            sees_ball |= row == pose[2, 0] and col == pose[2, 1]
            row = pose[0, 0] + cells[beam, crossing, 0] * down + cells[beam, crossing, 1] * across
            col = pose[0, 1] + cells[beam, crossing, 0] * across - cells[beam, crossing, 1] * down
            if walls[min(max(row, 0), walls.shape[0] - 1), min(max(col, 0), walls.shape[1] - 1)]:
                break
        if count == 0 or runs[count - 1, _CROSSING] != crossing or runs[count - 1, _SEES_BALL] != sees_ball:
            runs[count, _FIRST], runs[count, _CROSSING], runs[count, _SEES_BALL] = edges[beam], crossing, sees_ball
            count += 1
        runs[count - 1, _STOP] = edges[beam + 1]
    return count


@compiled
def _draw(
    out: np.ndarray,
    walls: np.ndarray,
    poses: np.ndarray,
    balls: np.ndarray,
    cells: np.ndarray,
    edges: np.ndarray,
    rows: np.ndarray,
    discs: np.ndarray,
    atlas: np.ndarray,
    ball_row: int,
    runs: np.ndarray,
    scratch: np.ndarray,
) -> None:
    start, line, size = address(out), row_in(scratch), 3 * out.shape[2]
    cursor, sent, strips = start, 0, address(atlas)
    for slot in range(len(out)):
        count = _cast(runs, walls[slot], poses[slot], cells, edges)
        spans, paint = discs[balls[slot, 0], balls[slot, 1]], strips + ball_row * size
        for row in range(out.shape[1]):
            for run in range(count):
                first, last = runs[run, _FIRST], runs[run, _STOP]
                source, length = strips + rows[runs[run, _CROSSING], row] * size + 3 * first, 3 * (last - first)
                has_ball = runs[run, _SEES_BALL] and spans[row, 0] < spans[row, 1]
                if length >= LONG_RUN and not has_ball and cursor > start:
                    sent = send_run(cursor, line, sent, 3 * first, source, length)
                    continue
                copy_roughly(line + 3 * first, source, length)
                if has_ball:
                    first = max(first, spans[row, 0])
                    copy(line + 3 * first, paint, 3 * (min(last, spans[row, 1]) - first))
            cursor = emit_row(start, cursor, line, size, sent)
    finish_rows(start, cursor, line)
