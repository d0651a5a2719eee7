"""Real batch systems and Kubernetes, on hosts that are namespaces with no route to any other network."""

import itertools
import json
import os
import re
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.clusters.servers import daemon, program, unavailable, wait_until

ADDRESSES = {"head": "10.77.0.1", "n1": "10.77.0.11", "n2": "10.77.0.12"}


class Site:
    """The driver runs on `head`."""

    def __init__(self, folder, stack, nodes=()):
        if os.getuid() or subprocess.run([program("unshare"), "--net", "true"]).returncode:
            unavailable("hosts of the tests' own need root and network namespaces")
        self.folder, self._stack, self.environment, self._holders = folder, stack, {}, {}
        self._tables = itertools.count()
        folder.chmod(0o755)
        lines = ["127.0.0.1 localhost", *(f"{address} {name}" for name, address in ADDRESSES.items())]
        (folder / "hosts").write_text("\n".join(lines) + "\n")
        for host in ("head", *nodes):
            self._add(host)

    def _add(self, host):
        command = ["unshare", "--mount", "--net", "--uts", "sleep", "infinity"]
        holder = self._holders[host] = self._stack.enter_context(daemon(command, self.folder / "hosts.log"))
        wait_until(lambda: holder.name() == "sleep", host)
        self.call("hostname", host, on=host)
        self.call("mount", "--bind", self.folder / "hosts", "/etc/hosts", on=host)
        if host == "head":
            self.ip("link add eth0 type bridge")
        else:
            self.ip(f"link add {host} type veth peer name eth0 netns {holder.pid}")
            self.ip(f"link set {host} master eth0 up")
        for words in (f"address add {ADDRESSES[host]}/24 dev eth0", "link set eth0 up", "link set lo up"):
            self.ip(words, on=host)

    def prefix(self, host="head", folder=None):
        enter = ["nsenter", f"--target={self._holders[host].pid}", "--mount", "--net", "--uts"]
        return [*enter, "env", f"--chdir={folder or self.folder}"]

    def call(self, *command, on="head", stdin="", check=True):
        ended = subprocess.run(
            [*self.prefix(on), *map(str, command)],
            env=os.environ | self.environment,
            input=stdin,
            capture_output=True,
            text=True,
        )
        assert not (check and ended.returncode), ended.stdout + ended.stderr
        return ended.stdout.strip()

    def start(self, *command, on="head"):
        log = self.folder / f"{Path(command[0]).name}-{on}.log"
        self._stack.enter_context(daemon([*self.prefix(on), *command], log, self.environment))

    def ip(self, words, on="head"):
        self.call(program("ip"), *words.split(), on=on)

    def admit(self, project):
        project.prefix = self.prefix(folder=project.folder)
        project.environment |= self.environment

    def ports(self, process, on="head"):
        listing = self.call("ss", "--no-header", "--listening", "--tcp", "--processes", on=on)
        return len(set(re.findall(rf":(\d+) .*pid={process.pid},", listing)))

    def host_of(self, process):
        network = Path(f"/proc/{process.pid}/ns/net")
        return next(
            host for host, one in self._holders.items() if network.samefile(f"/proc/{one.pid}/ns/net")
        )

    @contextmanager
    def dropping(self, hosts, packets=""):
        """Packets that reach these hosts vanish with no answer, as behind a firewall or a dead switch."""
        table = f"table inet site{next(self._tables)}"
        chain = f"chain arriving {{ type filter hook input priority 0; iifname eth0 {packets} drop; }}"
        for host in hosts:
            self.call(program("nft"), "--file", "-", stdin=f"{table} {{\n{chain}\n}}\n", on=host)
        try:
            yield
        finally:
            for host in hosts:
                self.call(program("nft"), f"delete {table}", on=host)


def installed(name):
    """For the schedulers that only `.ci/schedulers` installs."""
    return Path(shutil.which(name) or pytest.skip(f"{name} is not installed: run .ci/schedulers")).resolve()


class Slurm(Site):
    NODES = ("n1", "n2")
    CONTROLLER_PORT, NODE_PORT = 6817, 6818

    def __init__(self, folder, stack):
        munged, controller, node = map(program, ("munged", "slurmctld", "slurmd"))
        super().__init__(folder, stack, self.NODES)
        self.environment["SLURM_CONF"] = str(folder / "slurm.conf")
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "slurm.conf").write_text(f"""
ClusterName=tmrca
SlurmctldHost=head
SlurmctldPort={self.CONTROLLER_PORT}
SlurmdPort={self.NODE_PORT}
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
MailProg=/bin/true
MessageTimeout=60
MinJobAge=3600
OverTimeLimit=UNLIMITED
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
NodeName={",".join(self.NODES)} CPUs=2 RealMemory=64000
PartitionName=main Nodes=ALL Default=YES State=UP LLN=YES
PartitionName=small Nodes=n1 State=UP
""")
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        self.start(munged, "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists, "munge")
        self.start(controller, "-D")
        wait_until(lambda: "is UP" in self.call("scontrol", "ping", check=False), "Slurm's controller")
        for host in self.NODES:
            self.start(node, "-D", on=host)
        wait_until(lambda: self.call("sinfo", "-h", "-p", "main", "-o", "%T") == "idle", "Slurm's nodes")

    def jobs(self, *states):
        filters = [f"--states={','.join(states)}"] if states else []
        return sorted(self.call("squeue", "--noheader", "--format=%i", *filters).split(), key=int)

    def state(self, job):
        return self.call("squeue", "--noheader", "--states=all", f"--job={job}", "--format=%T")

    def cancel(self, *jobs):
        self.call("scancel", *jobs, check=False)


class GridEngine(Site):
    """From Debian's packages, unpacked and not installed, as installing them starts daemons."""

    def __init__(self, folder, stack):
        unpacked = installed("gridengine-wrapper").parents[2]
        super().__init__(folder, stack)
        self.call("mount", "-t", "overlay", "-o", f"lowerdir=/usr:{unpacked}", "overlay", "/usr")
        self.environment |= {"SGE_ROOT": str(folder), "SGE_CELL": "default", "SGE_ND": "1"}
        self.environment |= {"SGE_QMASTER_PORT": "6444", "SGE_EXECD_PORT": "6445"}
        programs, shared = unpacked / "lib/gridengine", unpacked / "share/gridengine"
        for name in ("default/common", "spool/qmaster", "spool/execd", "spool/db", "bin", "lib", "utilbin"):
            (folder / name).mkdir(parents=True)
        (folder / "util").symlink_to(shared / "util")
        for name in ("bin", "lib", "utilbin"):
            (folder / name / self.call(shared / "util/arch")).symlink_to(programs)
        (folder / "default/common/act_qmaster").write_text("head\n")
        self._edited(
            "default/common/bootstrap",
            (shared / "default-bootstrap").read_text(),
            admin_user="none",
            spooling_params=folder / "spool/db",
            qmaster_spool_dir=folder / "spool/qmaster",
            ignore_fqdn="true",
        )
        configuration = self._edited(
            "configuration",
            (shared / "default-configuration").read_text(),
            execd_spool_dir=folder / "spool/execd",
            mailer="/bin/true",
            min_uid=0,
            min_gid=0,
            load_report_time="0:0:2",
        )
        self.call(programs / "spoolinit", "berkeleydb", "libspoolb", folder / "spool/db", "init")
        for kind, source in {
            "configuration": configuration,
            "complexes": shared / "util/resources/centry",
            "usersets": shared / "util/resources/usersets",
            "managers": "root",
        }.items():
            self.call(programs / "spooldefaults", kind, source)
        self.start("/usr/sbin/sge_qmaster")
        wait_until(lambda: self.call("qconf", "-sh", check=False), "Grid Engine's master")
        self.call("qconf", "-as", "head")
        self.call("qconf", "-Ap", shared / "util/resources/pe/smp")
        queue = {
            "qname": "all.q",
            "hostlist": "head",
            "slots": 16,
            "pe_list": "smp",
            "load_thresholds": "NONE",
        }
        self.call("qconf", "-Aq", self._edited("queue", self.call("qconf", "-sq"), **queue))
        often = self._edited("scheduler", self.call("qconf", "-ssconf"), schedule_interval="0:0:1")
        self.call("qconf", "-Msconf", often)
        self.start("/usr/sbin/sge_execd")

    def _edited(self, name, text, **settings):
        for key, value in settings.items():
            text = re.sub(rf"(?m)^{key}\s.*", f"{key} {value}", text)
        (self.folder / name).write_text(text + "\n")
        return self.folder / name

    def jobs(self):
        return re.findall(r"(?m)^ *(\d+) ", self.call("qstat"))

    def cancel(self, *jobs):
        self.call("qdel", *jobs, check=False)


class HTCondor(Site):
    """A personal pool. It takes no jobs from root, so a user namespace gives root another name."""

    user = ()

    def __init__(self, folder, stack):
        unpacked = installed("condor_master").parents[1]
        super().__init__(folder, stack)
        self.call("mount", "-t", "overlay", "-o", f"lowerdir={unpacked}:/usr", "overlay", "/usr")
        self.user = ("unshare", "--map-user=daemon", "--map-group=daemon")
        for name in ("log", "spool", "execute"):
            (folder / name).mkdir()
        self.environment["CONDOR_CONFIG"] = str(folder / "condor_config")
        (folder / "condor_config").write_text(f"""
RELEASE_DIR = /usr
LIBEXEC = /usr/libexec/condor
LOCAL_DIR = {folder}
LOCK = $(LOG)
RUN = $(LOG)
CONDOR_HOST = head
NETWORK_INTERFACE = {ADDRESSES["head"]}
DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD
SEC_DEFAULT_AUTHENTICATION_METHODS = FS
ALLOW_READ = *
ALLOW_WRITE = *
ALLOW_DAEMON = *
ALLOW_NEGOTIATOR = *
NUM_CPUS = 8
RUNBENCHMARKS = false
NEGOTIATOR_INTERVAL = 2
NEGOTIATOR_CYCLE_DELAY = 1
UPDATE_INTERVAL = 2
SCHEDD_MIN_INTERVAL = 1
""")
        self.start("/usr/sbin/condor_master", "-f")
        wait_until(lambda: self.call("condor_status", "-af", "Name", check=False), "HTCondor's slots")
        wait_until(lambda: self.call("condor_q", check=False), "HTCondor's queue")

    def prefix(self, host="head", folder=None):
        return [*super().prefix(host, folder), *self.user]

    def jobs(self):
        return self.call("condor_q", "-af", "ClusterId").split()

    def cancel(self, *jobs):
        self.call("condor_rm", *jobs, check=False)


class Kubernetes(Site):
    """A control plane with real access rules and garbage collection, but no nodes."""

    def __init__(self, folder, stack):
        etcd, server, controllers = map(installed, ("etcd", "kube-apiserver", "kube-controller-manager"))
        super().__init__(folder, stack)
        token = os.urandom(16).hex()
        (folder / "tokens.csv").write_text(f"{token},admin,0,system:masters\n")
        self.call("openssl", "ecparam", "-genkey", "-noout", "-name", "prime256v1", "-out", "accounts.key")
        self.environment |= {"KUBECONFIG": self.login("admin", token), "KUBECACHEDIR": str(folder / "cache")}
        self.start(etcd, "--data-dir=etcd", "--unsafe-no-fsync")
        self.start(
            *(server, "--etcd-servers=http://127.0.0.1:2379", f"--cert-dir={folder}"),
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
            *("--token-auth-file=tokens.csv", "--authorization-mode=RBAC", "--service-account-issuer=tests"),
            *("--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key"),
        )
        wait_until(lambda: self.call("kubectl", "get", "--raw=/readyz", check=False) == "ok", "Kubernetes")
        self.start(
            *(controllers, f"--kubeconfig={self.environment['KUBECONFIG']}", "--leader-elect=false"),
            *("--controllers=garbagecollector,serviceaccount,job", "--secure-port=0"),
        )

    def login(self, name, token, namespace="default"):
        server = {"server": "https://127.0.0.1:6443", "certificate-authority": f"{self.folder}/apiserver.crt"}
        settings = {
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}}],
            "clusters": [{"name": name, "cluster": server}],
            "users": [{"name": name, "user": {"token": token}}],
        }
        (self.folder / f"{name}.json").write_text(json.dumps(settings))
        return str(self.folder / f"{name}.json")

    def get(self, namespace, *what):
        return json.loads(self.call("kubectl", "get", *what, f"--namespace={namespace}", "-o", "json"))[
            "items"
        ]


@contextmanager
def running(site_type, folder):
    with ExitStack() as stack:
        yield site_type(folder, stack)


@contextmanager
def queue_for(site, project):
    site.admit(project)
    try:
        yield site
    finally:
        project.close()
        wait_until(lambda: not (jobs := site.jobs()) or site.cancel(*jobs), "an empty queue")
