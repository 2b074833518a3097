"""A real SLURM of one node, in a network namespace that holds nothing but loopback."""

import os
import shlex
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

from studies import ROOT

CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
PluginDir={plugins}
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
MinJobAge=3600
GresTypes=gpu
NodeName=node NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000 Gres=gpu:1
PartitionName=other Nodes=node Default=YES
PartitionName=cpu Nodes=node
PartitionName=gpu Nodes=node
"""


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(0.2)
    return found


@contextmanager
def one_node(folder):
    """Start the daemons, and yield the folder that holds SLURM's commands."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this with `make test-slurm`"
    commands = _install(folder)
    # SLURM resolves no address on a machine whose only one is 127.0.0.1.
    for change in ("link set lo up", "address replace 127.0.0.2/8 dev lo"):
        subprocess.run([commands / "ip", *change.split()], check=True)
    (folder / "munge.key").write_bytes(os.urandom(128))
    munge = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
    munge += ["--force", "--foreground", f"--socket={folder}/munge.socket"]
    with ExitStack() as daemons:
        daemons.enter_context(_daemon(commands / "munged", *munge))
        wait_for((folder / "munge.socket").exists)
        daemons.enter_context(_daemon(commands / "slurmctld", "-D"))
        stepd = commands / "slurmstepd"
        daemons.enter_context(_daemon(commands / "slurmd", "-D", "-N", "node", "-d", stepd))
        wait_for(lambda: "idle" in subprocess.getoutput(f"{commands}/sinfo"), 60)
        yield commands
        subprocess.run([commands / "scancel", "--me"], check=True)
        wait_for(lambda: not subprocess.getoutput(f"{commands}/squeue --noheader"))


def _install(folder):
    """Write the configuration, and wrap each command: the job-step plugin drops SLURM_CONF."""
    prefix = folder / "prefix"  # slurm.conf cannot name a checkout whose path has spaces
    prefix.symlink_to(ROOT / ".slurm")
    (plugins,) = prefix.glob("usr/lib/*/slurm-wlm")
    config = CONFIG.format(host=socket.gethostname().split(".")[0], folder=folder, plugins=plugins)
    (folder / "slurm.conf").write_text(config)
    (folder / "gres.conf").write_text("Name=gpu File=/dev/zero\n")  # a placeholder for a card
    libraries = os.pathsep.join(map(str, [plugins, plugins.parent, *prefix.glob("lib/*")]))
    commands = folder / "bin"
    commands.mkdir()
    for program in [*prefix.glob("usr/*bin/*"), *prefix.glob("bin/ip")]:
        call = ["env", f"SLURM_CONF={folder}/slurm.conf", f"LD_LIBRARY_PATH={libraries}", program]
        (commands / program.name).write_text(f'#!/bin/sh\nexec {shlex.join(map(str, call))} "$@"\n')
        (commands / program.name).chmod(0o755)
    return commands


@contextmanager
def _daemon(*command):
    with subprocess.Popen(command) as process:
        try:
            yield
        finally:
            process.terminate()
