"""Notices a server that drops a part of a long conversation in silence, as Ollama does, by its counts of tokens."""

import itertools
from collections.abc import Sequence

from visgym_jax.evaluation.server import NoReplyError, Reply

_SHORTEST_CONTEXT = 1024


def require_whole_prompt(earlier: Sequence[Reply], reply: Reply) -> None:
    """Raises if the count has stopped growing, although each request held the whole of the one before.

    Counts that have not grown from the start, because they are constant or absent, tell nothing.
    """
    counts = [each.prompt_tokens or 0 for each in earlier if each.provider == reply.provider]
    if not counts or not all(before < after for before, after in itertools.pairwise([0, *counts])):
        return
    last, count = counts[-1], reply.prompt_tokens or 0
    # Some servers leave out what they had cached. Their counts fall early, and to a small part of the whole.
    is_telling = len(counts) > 2 or (last >= _SHORTEST_CONTEXT and count >= 0.4 * last and counts != [count])
    if is_telling and 0 < count <= last:
        raise NoReplyError(
            f"The server drops a part of the conversation: it counted {count:,} tokens in a request, and {last:,} in "
            "a shorter one. Give it a longer context, or begin a new run with --history."
        )
