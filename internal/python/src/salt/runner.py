"""Call runners from code that runs on the master."""

from typing import Any, Dict, Optional, Sequence

from natron import dunders


class RunnerClient:
    """Calls runners."""

    def __init__(self, opts: object = None) -> None:
        self.opts, self.functions = dunders.opts, dunders.runners

    def cmd(
        self,
        fun: str,
        arg: Optional[Sequence[Any]] = None,
        pub_data: object = None,
        kwarg: Optional[Dict[str, Any]] = None,
        print_event: bool = True,
    ) -> Any:
        return self.functions[fun](*(arg or ()), **(kwarg or {}))
