"""A moment in a conversation, and the messages that lead up to it."""

import dataclasses
from typing import Any

from PIL import Image

from visgym_jax.chat.protocol import Protocol
from visgym_jax.chat.views import View
from visgym_jax.chat.wording import OUTCOMES, Wording
from visgym_jax.core.env import Env
from visgym_jax.core.episode import State
from visgym_jax.host.episodes import Episode

Message = dict[str, Any]


@dataclasses.dataclass(frozen=True, eq=False)
class Opening:
    """What all the turns of a conversation share."""

    protocol: Protocol
    wording: Wording
    instructions: str
    goal: View | None

    @property
    def preamble(self) -> list[Message]:
        """The system message, if there is one."""
        return [] if self.protocol.system is None else [{"role": "system", "content": self.protocol.system}]


@dataclasses.dataclass(frozen=True, eq=False)
class Turn:
    """An immutable turn of a conversation. `messages` and `image` are for the model; `state` gives the answer away."""

    opening: Opening = dataclasses.field(repr=False)
    episode: Episode = dataclasses.field(repr=False)
    view: View = dataclasses.field(repr=False)
    previous: "Turn | None" = dataclasses.field(default=None, repr=False)

    reply: str | None = None  #: The reply that led to this turn.
    action: str | None = None  #: The action that was read from it, as a tuple's text.
    outcome: str | None = None  #: The name of its `Outcome`, in lower case.
    reason: str | None = None  #: Why it was illegal, if it was.
    feedback: str | None = None  #: What the model is told of it.
    reward: float = 0.0  #: The paper's: 1 for a winning stop, and else 0.
    shaped_reward: float = 0.0  #: With the bonus for `shaping`, less the `format_penalty`.

    @property
    def env(self) -> Env:
        """The episode's environment."""
        return self.episode.env

    @property
    def state(self) -> State:
        """The episode's state. It gives the answer away, and is never put in a message."""
        return self.episode.state

    @property
    def distance(self) -> float:
        """How far the episode is from being won. It hints at the answer."""
        return self.episode.distance

    @property
    def image(self) -> Image.Image:
        """The picture at the size that `messages` has it, without the loss of a JPEG. It is drawn at each reading."""
        return self.view.thumbnail()

    @property
    def steps(self) -> int:
        """The actions taken so far, refused ones included."""
        return int(self.state.steps)

    @property
    def terminated(self) -> bool:
        """Whether a stop has ended the episode."""
        return bool(self.state.terminated)

    @property
    def truncated(self) -> bool:
        """Whether the step cap has ended it."""
        return bool(self.state.truncated)

    @property
    def done(self) -> bool:
        """Whether it has ended, in either way."""
        return self.terminated or self.truncated

    def standing_still(self) -> "Turn":
        """What a further reply to a finished conversation gets."""
        return dataclasses.replace(self, outcome="finished", reward=0.0, shaped_reward=0.0)

    def trail(self, most: int | None = None) -> list["Turn"]:
        """The last `most` turns, from the earliest to this one."""
        turns = [self]
        while turns[-1].previous is not None and len(turns) != most:
            turns.append(turns[-1].previous)
        return turns[::-1]

    @property
    def messages(self) -> list[Message]:
        """The next request, in OpenAI's form. Once the episode is done: the last request, and the reply to it."""
        if self.done and self.previous is not None:
            return [*self.previous.messages, {"role": "assistant", "content": self.reply}]
        first, *later = self.trail(self.opening.protocol.history)
        messages = [*self.opening.preamble, {"role": "user", "content": first.content(opens=True)}]
        for turn in later:
            messages += [{"role": "assistant", "content": turn.reply}, {"role": "user", "content": turn.content()}]
        return messages

    @property
    def told(self) -> list[dict[str, Any]]:
        """The content of this turn's message, for a trainer that keeps the conversation itself."""
        return (
            [{"type": "text", "text": "The episode is over."}] if self.done else self.content(opens=not self.previous)
        )

    def content(self, *, opens: bool = False) -> list[dict[str, Any]]:
        """What is said to the player in this turn. One that opens a request has the instructions, and no feedback."""
        protocol, instructions, goal = self.opening.protocol, self.opening.instructions, self.opening.goal
        say = self.opening.wording.say
        text = say("step", number=self.steps + 1, remaining=self.env.max_steps - self.steps - 1)
        if opens:
            shown = [{"type": "text", "text": say("goal")}, *goal.parts("")] if goal else []
            return self.view.parts(f"{instructions}\n{text}") + shown
        if protocol.feedback:
            feedback = self.feedback
            if self.outcome in OUTCOMES:
                feedback = say(self.outcome, feedback=feedback, reason=self.reason or "")
            text = f"{say('feedback', feedback=feedback, outcome=self.outcome)}\n\n{text}"
        return self.view.parts(f"{text}\n\n{instructions}" if protocol.repeat_instructions else text)


def as_text(parts: list[dict[str, Any]]) -> str:
    """Content without pictures as a string, since text models' chat templates cannot take a list."""
    return "\n".join(part["text"] for part in parts)
