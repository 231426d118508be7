"""Episodes of an evaluation in which a server refused a request, and an earlier release blamed the wrong party."""

import re
from collections.abc import Callable
from typing import Any


def blame_rightly(
    episode: Any, limit_met: Callable[[int, str], str | None], is_rate_limit: Callable[[str], bool]
) -> None:
    """Applies the present rules to an episode that has just been read."""
    # The first release left an episode unscored if it outgrew the server.
    match = re.match(r"Error code: (\d{3})", episode.error or "")
    if match and (limit := limit_met(int(match[1]), episode.error)):
        episode.outgrew, episode.refusal, episode.error = limit, episode.error, None
    # The second also counted a refused first request, and a rate limit sent as HTTP 413, as a loss.
    if episode.outgrew and (not episode.exchanges or is_rate_limit(episode.refusal or "")):
        episode.outgrew, episode.refusal, episode.error = None, None, episode.refusal or episode.outgrew
