"""Two hosts made of Linux namespaces, joined by one cable and to nothing else."""

import os
import shlex
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pytest

from tests.models.distributed.held import HOLDING

PATIENCE = 400  # seconds, for what takes 20 on an idle machine
ADDRESSES = {"first": "192.168.77.1", "second": "192.168.77.2"}
OWN_NAME_AND_PROCESSES = "unshare", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"
_ports = count(29500)


def ip(*arguments):
    subprocess.run(["ip", *arguments], check=True, capture_output=True)


@dataclass
class Launch:
    process: subprocess.Popen
    logs: Path

    @property
    def out(self):
        return self.logs.with_suffix(".out").read_text()

    @property
    def err(self):
        return self.logs.with_suffix(".err").read_text()

    def code(self):
        return self.process.wait(PATIENCE)

    def wait_until_held(self):
        deadline = time.monotonic() + PATIENCE
        while HOLDING not in self.err:
            assert self.process.poll() is None, self.err
            assert time.monotonic() < deadline, self.err
            time.sleep(0.2)

    def kill(self):
        """All of the host's processes die with the first."""
        self.process.kill()
        self.process.wait()


@dataclass
class Host:
    name: str
    namespace: str
    home: Path
    cleanup: ExitStack

    def set_link(self, state):
        ip("-netns", self.namespace, "link", "set", "cable", state)

    def start(self, command, own_folders=(), **environment):
        """``own_folders`` are empty here, and what this host writes in them no other sees."""
        logs = self.home / uuid.uuid4().hex
        # As on Debian, a host's own name leads to its loopback.
        names = ADDRESSES | {"localhost": "127.0.0.1", self.name: "127.0.1.1"}
        logs.with_suffix(".hosts").write_text("".join(f"{a} {n}\n" for n, a in names.items()))
        steps = [
            ["hostname", self.name],
            ["mount", "--bind", logs.with_suffix(".hosts"), "/etc/hosts"],
            *(["mount", "-t", "tmpfs", "own", folder] for folder in own_folders),
            ["exec", sys.executable, "-m", *command],
        ]
        script = " && ".join(shlex.join(map(str, step)) for step in steps)
        settings = {"TELLAPART_CACHE": self.home / "cache", "OMP_NUM_THREADS": 1}
        settings |= {"GLOO_SOCKET_IFNAME": "cable"} | environment
        with logs.with_suffix(".out").open("w") as out, logs.with_suffix(".err").open("w") as err:
            process = subprocess.Popen(
                [
                    "ip",
                    "netns",
                    "exec",
                    self.namespace,
                    *OWN_NAME_AND_PROCESSES,
                    "sh",
                    "-c",
                    script,
                ],
                cwd=Path(__file__).parents[3],
                env=os.environ | {key: str(value) for key, value in settings.items()},
                stdout=out,
                stderr=err,
            )
        launch = Launch(process, logs)
        self.cleanup.callback(launch.kill)
        return launch


@dataclass
class Hosts:
    first: Host
    second: Host

    def torchrun(self, *arguments, processes=(1, 1), first=None, second=None):
        """``first`` and ``second`` are arguments of each host's `start`."""
        meeting = "--nnodes=2", "--master-addr=first", f"--master-port={next(_ports)}"
        program = "-m", "tests.models.distributed.held", *arguments, "--device=cpu"
        launches = []
        for rank, (host, own) in enumerate([(self.first, first), (self.second, second)]):
            node = f"--node-rank={rank}", f"--nproc-per-node={processes[rank]}"
            command = "torch.distributed.run", *meeting, *node, *program
            launches.append(host.start(command, **own or {}))
        return launches

    def srun(self, first, second, **environment):
        """One task on each host, with arguments of its own and the variables that SLURM sets."""
        step = {"SLURM_JOB_ID": next(_ports), "SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 2}
        step |= {"SLURM_STEP_NODELIST": "first,second", "SLURM_LOCALID": 0} | environment
        return [
            host.start(["tests.models.distributed.held", *arguments], SLURM_PROCID=rank, **step)
            for rank, (host, arguments) in enumerate([(self.first, first), (self.second, second)])
        ]


@contextmanager
def two_hosts(home):
    with ExitStack() as cleanup:
        hosts = [
            Host(n, f"tellapart-{n}-{uuid.uuid4().hex[:12]}", home, cleanup) for n in ADDRESSES
        ]
        try:
            for host in hosts:
                ip("netns", "add", host.namespace)
                cleanup.callback(ip, "netns", "delete", host.namespace)
            ends = [["name", "cable", "netns", host.namespace] for host in hosts]
            ip("link", "add", *ends[0], "type", "veth", "peer", *ends[1])
            ip("netns", "exec", hosts[0].namespace, *OWN_NAME_AND_PROCESSES, "true")
        except (OSError, subprocess.CalledProcessError) as error:
            pytest.skip(f"needs iproute2 and the right to make Linux namespaces: {error}")
        for host in hosts:
            inside = "-netns", host.namespace
            ip(*inside, "address", "add", f"{ADDRESSES[host.name]}/30", "dev", "cable")
            ip(*inside, "link", "set", "lo", "up")
            host.set_link("up")
        yield Hosts(*hosts)
