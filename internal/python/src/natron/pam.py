"""The system's PAM stack, for the master's external_auth."""

import ctypes
import grp
import hashlib
import os
import pwd
from typing import Any, Dict, List, Optional

_SUCCESS = 0
_BUFFER_ERROR = 5
_PROMPT_ECHO_OFF = 1
_DISALLOW_NULL_AUTHTOK = 1


class _Message(ctypes.Structure):
    _fields_ = [("style", ctypes.c_int), ("text", ctypes.c_char_p)]


class _Response(ctypes.Structure):
    _fields_ = [("text", ctypes.c_void_p), ("code", ctypes.c_int)]


_Converse = ctypes.CFUNCTYPE(
    ctypes.c_int,
    ctypes.c_int,
    ctypes.POINTER(ctypes.POINTER(_Message)),
    ctypes.POINTER(ctypes.POINTER(_Response)),
    ctypes.c_void_p,
)


class _Conversation(ctypes.Structure):
    _fields_ = [("converse", _Converse), ("data", ctypes.c_void_p)]


_libc = ctypes.CDLL(None)
_libc.calloc.argtypes, _libc.calloc.restype = [ctypes.c_size_t, ctypes.c_size_t], ctypes.c_void_p
_libc.strdup.argtypes, _libc.strdup.restype = [ctypes.c_char_p], ctypes.c_void_p
_pam = ctypes.CDLL("libpam.so.0", ctypes.RTLD_GLOBAL)
_pam.pam_strerror.restype = ctypes.c_char_p


def check(service: str, folder: str, user: str, password: Optional[str]) -> Dict[str, Any]:
    """Return a refusal, or what is known of the account. With no password, only its standing is checked."""

    def converse(count: int, messages: Any, answers: Any, _: Any) -> int:
        # PAM frees the answers, so they must come from C's allocator.
        responses = ctypes.cast(_libc.calloc(count, ctypes.sizeof(_Response)), ctypes.POINTER(_Response))
        if not responses:
            return _BUFFER_ERROR
        for i in range(count):
            if messages[i].contents.style == _PROMPT_ECHO_OFF:
                responses[i].text = _libc.strdup((password or "").encode())
        answers[0] = responses
        return _SUCCESS

    handle, conversation = ctypes.c_void_p(), _Conversation(_Converse(converse), None)
    opening = (service.encode(), user.encode(), ctypes.byref(conversation))
    if folder:
        status = _pam.pam_start_confdir(*opening, folder.encode(), ctypes.byref(handle))
    else:
        status = _pam.pam_start(*opening, ctypes.byref(handle))
    if status != _SUCCESS:
        raise OSError("PAM could not start the service " + service)
    if password is not None:
        status = _pam.pam_authenticate(handle, _DISALLOW_NULL_AUTHTOK)
    if status == _SUCCESS:
        status = _pam.pam_acct_mgmt(handle, _DISALLOW_NULL_AUTHTOK)
    reason = _pam.pam_strerror(handle, status).decode(errors="replace")
    _pam.pam_end(handle, status)
    if status != _SUCCESS:
        return {"refusal": reason}
    return {"groups": _groups(user), "secret": _secret(user)}


def _groups(user: str) -> List[str]:
    try:
        ids = os.getgrouplist(user, pwd.getpwnam(user).pw_gid)
    except KeyError:  # a PAM module may know users that the system does not
        return []
    names = []
    for gid in ids:
        try:
            names.append(grp.getgrgid(gid).gr_name)
        except KeyError:
            continue
    return names


def _secret(user: str) -> str:
    """Return what changes when a local password is changed or locked, which PAM's account check lets pass."""
    try:
        with open("/etc/shadow", "rb") as shadow:
            for line in shadow:
                if line.startswith(user.encode() + b":"):
                    return hashlib.sha256(line.split(b":")[1]).hexdigest()
    except (FileNotFoundError, PermissionError):  # the master need not be root
        pass
    return ""
