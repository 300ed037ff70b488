"""Run functions on minions from the master, or on this machine."""

from typing import Any, Dict, Iterator, Optional, Sequence

from natron import dunders, link


class LocalClient:
    """Publishes jobs. It works in code that runs on the master."""

    def __init__(self, c_path: Optional[str] = None, mopts: object = None, **_: Any) -> None:
        self.opts = dunders.opts

    def __enter__(self) -> "LocalClient":
        return self

    def __exit__(self, *exception: object) -> None:
        self.destroy()

    def destroy(self) -> None:
        """There is no connection to close."""

    def _publish(
        self,
        wait: bool,
        tgt: Any,
        fun: str,
        arg: Sequence[Any] = (),
        timeout: Optional[float] = None,
        tgt_type: str = "glob",
        ret: str = "",
        jid: str = "",
        kwarg: Optional[Dict[str, Any]] = None,
        **further: Any,
    ) -> Any:
        job = {"tgt": tgt, "fun": fun, "arg": arg, "timeout": timeout, "tgt_type": tgt_type, "ret": ret, "kwarg": kwarg}
        # The daemon refuses by name what it does not know.
        return link.ask("publish", wait=wait, **job, **{k: v for k, v in dict(further, jid=jid).items() if v})

    def cmd(self, *args: Any, full_return: bool = False, **kwargs: Any) -> Dict[str, Any]:
        """Return each minion's return, or False for one that gave none."""
        endings = self._publish(True, *args, **kwargs)["minions"]
        return {minion: ending if full_return or not ending else ending["ret"] for minion, ending in endings.items()}

    def cmd_iter(self, *args: Any, **kwargs: Any) -> Iterator[Dict[str, Any]]:
        """Yield {minion: {"ret": ..., "retcode": ..., "jid": ...}} for each that returned, once all have ended."""
        endings = self._publish(True, *args, **kwargs)["minions"]
        return ({minion: ending} for minion, ending in endings.items() if ending)

    cmd_iter_no_block = cmd_iter

    def cmd_async(self, tgt: Any, fun: str, arg: Sequence[Any] = (), tgt_type: str = "glob", **kwargs: Any) -> Any:
        """Return the job's id at once, or 0 if no minion matches."""
        return self._publish(False, tgt, fun, arg, tgt_type=tgt_type, **kwargs)["jid"]


def get_local_client(c_path: Optional[str] = None, mopts: object = None, **_: Any) -> LocalClient:
    """Return a LocalClient."""
    return LocalClient()


class Caller:
    """Runs execution functions on this machine."""

    def __init__(self, c_path: Optional[str] = None, mopts: object = None) -> None:
        self.opts = dunders.opts

    def cmd(self, fun: str, *args: Any, **kwargs: Any) -> Any:
        return dunders.salt[fun](*args, **kwargs)

    function = cmd
