"""Fire events, and on the master read them."""

import fnmatch
import re
import time
from collections import deque
from typing import Any, Callable, Deque, Dict, Iterator, Optional

from natron import dunders, link

Event = Dict[str, Any]

_MATCHERS: Dict[str, Callable[[str, str], object]] = {
    "startswith": str.startswith,
    "endswith": str.endswith,
    "find": lambda tag, wanted: wanted in tag,
    "regex": lambda tag, wanted: re.match(wanted, tag),
    "fnmatch": fnmatch.fnmatchcase,
}


class SaltEvent:
    """The master's event log. A reader that is slow falls behind, and misses nothing."""

    def __init__(self, node: str, sock_dir: object = None, opts: object = None, listen: bool = True, **_: Any) -> None:
        self._on_master = dunders.opts["__role"] == "master"
        self._reader: Optional[int] = None
        self._unread: Deque[Event] = deque()
        if listen and self._on_master:
            self.connect_pub()

    def __enter__(self) -> "SaltEvent":
        return self

    def __exit__(self, *exception: object) -> None:
        self.destroy()

    def connect_pub(self, timeout: object = None) -> bool:
        """Begin to read, from now on."""
        if self._reader is None:
            self._reader = link.ask("listen")
        return True

    def destroy(self) -> None:
        """Stop reading."""
        if self._reader is not None:
            reader, self._reader = self._reader, None
            link.ask("hang_up", reader=reader)

    close_pub = destroy

    def get_event(
        self,
        wait: float = 5,
        tag: str = "",
        full: bool = False,
        match_type: Optional[str] = None,
        no_block: bool = False,
        auto_reconnect: bool = False,
    ) -> Optional[Event]:
        """Return the next event whose tag matches, or None after wait seconds. A wait of 0 has no end."""
        self.connect_pub()
        matches, deadline = _MATCHERS[match_type or "startswith"], time.monotonic() + (0 if no_block else wait)
        endless, time_left = not wait and not no_block, True
        while True:
            while self._unread:
                event = self._unread.popleft()
                if matches(event["tag"], tag):
                    return event if full else event["data"]
            if not time_left:
                return None
            remaining = 60 if endless else max(deadline - time.monotonic(), 0)
            self._unread.extend(link.ask("next", reader=self._reader, wait=remaining))
            time_left = endless or time.monotonic() < deadline

    def get_event_block(self) -> Optional[Event]:
        return self.get_event(wait=0, full=True)

    def get_event_noblock(self) -> Optional[Event]:
        return self.get_event(full=True, no_block=True)

    def iter_events(self, tag: str = "", full: bool = False, **options: Any) -> Iterator[Optional[Event]]:
        while True:
            yield self.get_event(wait=0, tag=tag, full=full, **options)

    def fire_event(self, data: Event, tag: str, timeout: object = None) -> bool:
        """Store an event in the master's log. A minion has no bus of its own, so its events go there too."""
        if self._on_master:
            link.ask("fire", tag=tag, data=data)
            return True
        if tag == "fire_master":
            tag, data = data["tag"], data["data"]
        return bool(dunders.salt["event.fire_master"](data, tag))

    fire_master = fire_event


get_event = SaltEvent


def get_master_event(opts: object = None, sock_dir: object = None, listen: bool = True, **_: Any) -> SaltEvent:
    """Return the master's events."""
    return SaltEvent("master", listen=listen)


def MasterEvent(sock_dir: object = None, opts: object = None, listen: bool = True, **_: Any) -> SaltEvent:
    """Return the master's events."""
    return SaltEvent("master", listen=listen)


def MinionEvent(opts: object = None, listen: bool = True, **_: Any) -> SaltEvent:
    """Return a minion's means to fire events."""
    return SaltEvent("minion", listen=listen)


def tagify(suffix: Any = "", prefix: str = "", base: str = "salt") -> str:
    """Join the parts of a tag."""
    parts = [base, prefix, *(suffix if isinstance(suffix, (list, tuple)) else [suffix])]
    return "/".join(str(part) for part in parts if part)
