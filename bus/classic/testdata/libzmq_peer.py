"""Talks to a master through libzmq: requests on one port, then prints the first publication on the other."""

import sys
import time

import zmq

host, request_port, publish_port = sys.argv[1:]
context = zmq.Context()


def connect(kind, port):
    socket = context.socket(kind)
    socket.linger = 0
    socket.heartbeat_ivl = 20
    socket.heartbeat_timeout = 30000
    socket.connect(f"tcp://{host}:{port}")
    return socket


requests = connect(zmq.REQ, request_port)
ping = b"\x81\xa3cmd\xa4ping"
for body, reply in [(b"\x82\xa3enc\xa5clear\xa4load" + ping, ping), (b"\xc1" * 300000, b"\xa8bad load")]:
    requests.send(body)
    assert requests.recv() == reply
    time.sleep(0.05)  # so that PINGs fall between the requests

jobs = connect(zmq.SUB, publish_port)
jobs.subscribe(b"")
sys.stdout.buffer.write(jobs.recv())
