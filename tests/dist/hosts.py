"""Two network namespaces joined by a virtual cable, as stand-ins for two hosts. Neither touches the real network."""

import contextlib
import ctypes
import os
import subprocess
import time

import pytest

ADDRESSES = ("10.77.0.1", "10.77.0.2")
# UCX looks for interfaces in /sys, so each host mounts its own. It lasts until this command's input closes.
_HOLD = ["--net", "--mount", "sh", "-c", "mount -t sysfs sysfs /sys && echo && exec cat"]
_CLONE_FS = 0x200


class Hosts(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        self.pids = []
        try:
            self._hold(["unshare", "--user", "--map-root-user"])
            self._hold([*self._inside(0), "unshare"])
            self.ip(0, f"link add name cable type veth peer name cable netns {self.pids[1]}")
            for host, address in enumerate(ADDRESSES):
                self.ip(host, f"address add {address}/24 dev cable", "link set lo up", "link set cable up")
        except (OSError, subprocess.CalledProcessError) as error:
            self.close()
            pytest.skip(f"cannot make network namespaces (unshare, nsenter, ip and veth are needed): {error}")
        # The system may take a second to see the carrier, and UCX passes over an interface until then.
        deadline = time.monotonic() + 60
        while not all("state UP" in self.ip(host, "link show cable") for host in (0, 1)):
            assert time.monotonic() < deadline, "the cable did not come up"
            time.sleep(0.05)

    def _hold(self, command):
        holder = self.enter_context(subprocess.Popen([*command, *_HOLD], stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        if not holder.stdout.readline():
            raise subprocess.CalledProcessError(holder.wait(), command)
        self.pids.append(holder.pid)

    def _inside(self, host):
        return ["nsenter", "--target", str(self.pids[host]), "--user", "--net", "--preserve-credentials"]

    def ip(self, host, *commands):
        path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"])
        command = [*self._inside(host), "ip", "-batch", "-"]
        return subprocess.check_output(command, input="\n".join(commands), text=True, env=os.environ | {"PATH": path})


def move_in(rank, size, pids):
    """Even ranks go to the first host and odd ones to the second. Returns what went wrong, if anything."""
    libc = ctypes.CDLL(None, use_errno=True)
    libc.unshare(_CLONE_FS)
    for kind in ("user", "net", "mnt") if os.geteuid() else ("net", "mnt"):
        with open(f"/proc/{pids[rank % 2]}/ns/{kind}") as namespace:
            if libc.setns(namespace.fileno(), 0) != 0:
                return f"cannot enter the {kind} namespace: {os.strerror(ctypes.get_errno())}"
    return None
