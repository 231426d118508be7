"""Finds the words of a prompt that tell which list of moves to play.

Episodes are divided again and again by the word that gains the most wins, when each side plays its own best list. The
word and the lists are chosen on half of the episodes, and kept only if they clearly gain on the other half too.
"""

import collections
from collections.abc import Iterator

import jax
import numpy as np
from jaxtyping import Bool

from visgym_jax.core.env import Env
from visgym_jax.core.episode import State
from visgym_jax.evaluation.blind.playing import NO_MOVE, as_list, as_replies, oracle_lists, play_lists, prompts
from visgym_jax.evaluation.blind.strategy import Strategy, words_of

_LISTS = 256
_MOST_WORDS = 2000
_CLEARLY = 3  # Standard deviations.


def by_prompt(env: Env, states: State, plain: list[str], moves: int) -> Strategy:
    """A strategy that reads no feedback. It plays `plain`, unless the prompt says that an oracle's plan is better."""
    some = jax.tree.map(lambda leaf: leaf[:_LISTS], states)
    if len(set(prompts(env, some))) == 1:
        return Strategy.of_lists([([], plain)])
    lists = np.concatenate([as_list(env, plain, moves)[None], oracle_lists(env, some, moves)])
    solved = np.asarray(play_lists(env, states, lists)[0])
    won = solved[np.arange(len(lists)), (lists[..., 0] != NO_MOVE).sum(axis=1)].T

    # The same question about the same photo counts once, or it would be in both halves.
    texts, items = prompts(env, states), np.asarray(env.rules.item(states.task)) if env.bank else range(len(won))
    kept = list({question: n for n, question in enumerate(zip(items, texts, strict=True))}.values())
    found = [words_of(texts[n]) for n in kept]
    counts = collections.Counter(word for each in found for word in sorted(each))
    words = [word for word, count in counts.most_common() if count < len(kept)][:_MOST_WORDS]
    has = np.array([[word in each for word in words] for each in found], bool)
    rules = _rules(has, won[kept], 0)
    return Strategy.of_lists(([words[n] for n in needed], as_replies(env, lists[best])) for needed, best in rules)


def _rules(
    has: Bool[np.ndarray, "episodes words"], won: Bool[np.ndarray, "episodes lists"], best: int
) -> Iterator[tuple[list[int], int]]:
    """The words that each rule needs, and its list. The first rule that fits applies, and the last needs none."""
    while has.size:
        among = has[::2].T.astype(np.float32) @ won[::2].astype(np.float32)
        others = won[::2].sum(axis=0) - among
        word = int((among.max(axis=1) + others.max(axis=1)).argmax())
        with_it, without, says = int(among[word].argmax()), int(others[word].argmax()), has[:, word]
        gains = (np.where(says, won[:, with_it], won[:, without]) * 1 - won[:, best])[1::2]
        if says.all() or not says.any() or gains.sum() <= _CLEARLY * np.count_nonzero(gains) ** 0.5:
            break
        yield from (([word, *needed], own) for needed, own in _rules(has[says], won[says], with_it))
        has, won, best = has[~says], won[~says], without
    yield [], best
