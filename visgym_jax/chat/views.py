"""What a player is shown of one state."""

import base64
import io
from typing import Any

import jax
from jaxtyping import Array, UInt8
from PIL import Image

from visgym_jax.chat.protocol import Protocol
from visgym_jax.core.env import Env
from visgym_jax.core.episode import State
from visgym_jax.core.interfaces import Frame
from visgym_jax.core.packing import Packing, pack_on_host
from visgym_jax.runtime.devices import on_host

_JPEG_QUALITY = 75
_URL_START = "data:image/jpeg;base64,"


class View:
    """The picture or ASCII view of a state. It is drawn and encoded lazily, and only once."""

    def __init__(self, env: Env, state: State, protocol: Protocol) -> None:
        self._env, self._state, self._size, self._content = env, state, protocol.picture_size, ""
        self.is_picture = protocol.view == "picture"

    @property
    def content(self) -> str:
        """The picture as a data URL, or the ASCII view."""
        self._content = self._content or (self._encode() if self.is_picture else self._characters())
        return self._content

    @on_host
    def image(self) -> Image.Image:
        """The picture at full size, before any loss."""
        return Image.fromarray(self._env.crop(self._state, _draw(self._env, pack_on_host(self._state))))

    def thumbnail(self) -> Image.Image:
        image = self.image()
        image.thumbnail((self._size, self._size), Image.Resampling.LANCZOS)
        return image

    def parts(self, text: str) -> list[dict[str, Any]]:
        """The view and then `text`, as the content of a message."""
        if not self.is_picture:
            return [{"type": "text", "text": f"{self.content}\n{text}".rstrip("\n")}]
        picture = {"type": "image_url", "image_url": {"url": self.content}}
        return [picture, {"type": "text", "text": text}] if text else [picture]

    @on_host
    def _characters(self) -> str:
        return self._env.text.ascii(self._state)

    def _encode(self) -> str:
        file = io.BytesIO()
        self.thumbnail().save(file, "JPEG", quality=_JPEG_QUALITY)
        return _URL_START + base64.b64encode(file.getbuffer()).decode()


def jpeg_of(url: str) -> bytes:
    return base64.b64decode(url.removeprefix(_URL_START))


@jax.jit
def _draw(env: Env, packed: UInt8[Array, " bytes"]) -> Frame:
    return env.render(Packing(env.state_shapes).unpack(packed))
