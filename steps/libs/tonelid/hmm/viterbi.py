"""The Viterbi recursions, over left-to-right units. Scores are [frame, unit, state]; `stay` is [unit, state]."""

import numba
import numpy as np

from tonelid.arrays import Bools, Floats, Ints

_IMPOSSIBLE = -1e30


@numba.njit(cache=True, nogil=True)
def decode_loop(scores: Floats, stay: Floats, entry: float) -> tuple[Ints, Ints]:
    """The units and start frames of the best path when any unit may follow any, at log-probability `entry`."""
    frames, units, states = scores.shape
    log_stay, log_leave = np.log(stay), np.log1p(-stay)
    best = np.full((units, states), _IMPOSSIBLE)
    began = np.zeros((units, states), dtype=np.int32)
    # Only the best unit to end at each frame can be on the best path, so nothing else needs a back pointer.
    ended_unit = np.zeros(frames, dtype=np.int32)
    ended_began = np.zeros(frames, dtype=np.int32)
    entering = entry
    for frame in range(frames):
        best_exit = -np.inf
        for unit in range(units):
            for state in range(states - 1, -1, -1):
                kept = best[unit, state] + log_stay[unit, state]
                moved = best[unit, state - 1] + log_leave[unit, state - 1] if state else entering
                start = began[unit, state - 1] if state else frame
                began[unit, state] = start if moved > kept else began[unit, state]
                best[unit, state] = max(kept, moved) + scores[frame, unit, state]
            if frame < frames - 1:
                last = states - 1
                leaving = best[unit, last] + log_leave[unit, last]
            else:  # a cut may end in the middle of a unit
                last = int(np.argmax(best[unit]))
                leaving = best[unit, last]
            if leaving > best_exit:
                best_exit, ended_unit[frame], ended_began[frame] = leaving, unit, began[unit, last]
        entering = best_exit + entry
    ends = np.empty(frames, dtype=np.int32)
    count, frame = 0, frames - 1
    while frame >= 0:
        ends[count] = frame
        count, frame = count + 1, ended_began[frame] - 1
    return ended_unit[ends[:count][::-1]], ended_began[ends[:count][::-1]]


@numba.njit(cache=True, nogil=True)
def align_sequence(scores: Floats, stay: Floats, sequence: Ints, optional: Bools) -> Ints:
    """For each frame, its place in a known sequence of units, of which the optional ones may be skipped.

    There must be a frame for every state of the other units, and no two optional units in a row.
    """
    frames, _, states = scores.shape
    log_stay, log_leave = np.log(stay), np.log1p(-stay)
    size = len(sequence) * states
    best = np.full(size, _IMPOSSIBLE)
    best[0] = scores[0, sequence[0], 0]
    if optional[0]:
        best[states] = scores[0, sequence[1], 0]
    steps = np.zeros((frames, size), dtype=np.int8)
    for frame in range(1, frames):
        for node in range(size - 1, -1, -1):
            place, state = divmod(node, states)
            score = best[node] + log_stay[sequence[place], state]
            for step in (1, states + 1):
                source = node - step
                if source >= 0 and (step == 1 or (state == 0 and optional[place - 1])):
                    moved = best[source] + log_leave[sequence[source // states], source % states]
                    if moved > score:
                        score, steps[frame, node] = moved, step
            best[node] = score + scores[frame, sequence[place], state]
    node = size - 1
    if optional[-1] and best[node - states] > best[node]:
        node -= states
    places = np.empty(frames, dtype=np.int32)
    for frame in range(frames - 1, -1, -1):
        places[frame] = node // states
        node -= steps[frame, node]
    return places
