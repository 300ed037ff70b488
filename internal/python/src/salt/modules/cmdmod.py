"""The cmd functions, which grains import because Salt gives them no __salt__."""

from typing import Any

from natron import dunders


def _forward(name: str, **defaults: Any) -> dunders.Function:
    return lambda *args, **kwargs: dunders.salt["cmd." + name](*args, **{**defaults, **kwargs})


run = _forward("run")
run_all = _forward("run_all")
run_stdout = _forward("run_stdout")
run_stderr = _forward("run_stderr")
retcode = _forward("retcode")
shell = _forward("shell")
which = _forward("which")
_run_quiet = _forward("run", ignore_retcode=True)
_run_all_quiet = _forward("run_all", ignore_retcode=True)
_retcode_quiet = _forward("retcode", ignore_retcode=True)
