"""What a player is shown of one state."""

import base64
import io
from typing import Any

from PIL import Image

from visgym_jax.chat.protocol import Protocol
from visgym_jax.host.episodes import Episode
from visgym_jax.runtime.devices import on_host

_JPEG_QUALITY = 75
_URL_START = "data:image/jpeg;base64,"


class View:
    """The picture or ASCII view of a state. It is drawn and encoded lazily, and only once."""

    def __init__(self, episode: Episode, protocol: Protocol) -> None:
        self._episode, self._size = episode, protocol.picture_size
        self._content = "" if protocol.view == "none" else None
        self.is_picture = protocol.view == "picture"

    @property
    def content(self) -> str:
        """The picture as a data URL, the ASCII view, or nothing."""
        if self._content is None:
            self._content = self._encode() if self.is_picture else self._characters()
        return self._content

    def image(self) -> Image.Image:
        """The picture at full size, before any loss."""
        return Image.fromarray(self._episode.env.crop(self._episode.state, self._episode.frame()))

    def thumbnail(self) -> Image.Image:
        image = self.image()
        image.thumbnail((self._size, self._size), Image.Resampling.LANCZOS)
        return image

    def parts(self, text: str) -> list[dict[str, Any]]:
        """The view and then `text`, as the content of a message."""
        if not self.is_picture:
            return [{"type": "text", "text": "\n".join(filter(None, [self.content, text])).rstrip("\n")}]
        picture = {"type": "image_url", "image_url": {"url": self.content}}
        return [picture, {"type": "text", "text": text}] if text else [picture]

    @on_host
    def _characters(self) -> str:
        return self._episode.env.text.ascii(self._episode.state)

    def _encode(self) -> str:
        file = io.BytesIO()
        self.thumbnail().save(file, "JPEG", quality=_JPEG_QUALITY)
        return _URL_START + base64.b64encode(file.getbuffer()).decode()


def jpeg_of(url: str) -> bytes:
    return base64.b64decode(url.removeprefix(_URL_START))
