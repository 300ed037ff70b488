"""YAML, read and written by the daemon, so that PyYAML need not be installed."""

from typing import IO, Any, Optional

from natron import link
from salt.exceptions import CommandExecutionError


class YAMLError(Exception):
    """The text is not YAML."""


def safe_load(stream: Any, Loader: object = None) -> Any:
    try:
        return link.ask("load_yaml", text=stream.read() if hasattr(stream, "read") else stream)
    except CommandExecutionError as error:
        raise YAMLError(str(error)) from None


def safe_dump(data: object, stream: Optional[IO[str]] = None, **options: Any) -> Optional[str]:
    text: str = link.ask("dump_yaml", data=data, **options)
    if stream is None:
        return text
    stream.write(text)
    return None


load, dump = safe_load, safe_dump
