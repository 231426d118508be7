"""The templates that surround a task's own text, and what users may put in their place."""

from string import Template
from typing import Any

import numpy as np

from visgym_jax.chat.protocol import Protocol
from visgym_jax.core.env import Env
from visgym_jax.host.episodes import Episode
from visgym_jax.registry import task_ids
from visgym_jax.support.validation import require_known

OUTCOMES = ("ok", "illegal", "invalid_arguments", "unknown_action", "unparsable")

_TEMPLATES = {
    "instructions": ("$instructions", ("instructions",)),
    "step": ("Step $number. Steps left after this one: $remaining.", ("number", "remaining")),
    "feedback": ("Result of your last action: $feedback", ("feedback", "outcome")),
    "reasoning": ("First reason inside <think> and </think>. Then give the action inside <answer> and </answer>.", ()),
    "goal": ("What follows is how the task looks once it is solved.", ()),
    **dict.fromkeys(OUTCOMES, ("$feedback", ("feedback", "reason"))),
}
"""For each template: its default text, and the variables that it has besides the task, the caption and the options."""


class Wording:
    """The templates of one episode."""

    def __init__(self, protocol: Protocol, episode: Episode) -> None:
        self._templates, self._facts = _templates(protocol, episode.env.id), dict[str, Any]()
        if protocol.templates:
            self._facts = _facts(episode.env)
            if any("caption" in template.get_identifiers() for template in self._templates.values()):
                self._facts["caption"] = np.asarray(episode.env.caption(episode.state)).tobytes().rstrip(b"\0").decode()

    def say(self, template: str, **values: object) -> str:
        return self._templates[template].substitute(self._facts, **values)


def require_wording(protocol: Protocol, env: Env) -> None:
    """Raises if a template, or a name in one, is unknown, or if a table of templates is for no task."""
    tasks = [name for task_id in task_ids() for name in (task_id, task_id.partition("/")[0])]
    for name, value in protocol.templates.items():
        require_known("template", [name] if isinstance(value, str) else value, list(_TEMPLATES))
        require_known("task in the templates", [] if isinstance(value, str) else [name], tasks)
    for name, template in _templates(protocol, env.id).items():
        if not template.is_valid():
            raise ValueError(f"The template {name!r} has a $ that begins no name. Write $$ for a dollar sign.")
        known = [*_TEMPLATES[name][1], *_facts(env)]
        require_known(f"name in the template {name!r} for {env.id}:", template.get_identifiers(), known)


def tells_outcomes(protocol: Protocol, task_id: str) -> bool:
    """Whether the wording of feedback differs between an action that was carried out and one that was refused."""
    templates = _templates(protocol, task_id)

    def said(outcome: str) -> str:
        feedback = templates[outcome].safe_substitute(feedback=outcome, reason=outcome)
        return templates["feedback"].safe_substitute(feedback=feedback, outcome=outcome)

    return said("ok") != said("illegal")


def _templates(protocol: Protocol, task_id: str) -> dict[str, Template]:
    """A preset's own come before its task's, and those before the ones for all tasks."""
    chosen: dict[str, Any] = dict(protocol.templates)
    for name in (task_id.partition("/")[0], task_id):
        chosen |= table if isinstance(table := protocol.templates.get(name), dict) else {}
    return {name: Template(chosen.get(name, default)) for name, (default, _) in _TEMPLATES.items()}


def _facts(env: Env) -> dict[str, Any]:
    return env.options | {"task": env.id, "caption": ""}
