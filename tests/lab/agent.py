"""Runs on each host of a lab, and hands the test sockets that belong to that host."""

import os
import socket
import sys

with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as test:
    test.connect(sys.argv[1])
    test.send(os.environ["RANK"].encode())
    while request := test.recv(64):
        with socket.socket(*map(int, request.split())) as made:
            socket.send_fds(test, [b"."], [made.fileno()])
