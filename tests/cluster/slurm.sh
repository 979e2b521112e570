#!/usr/bin/env bash
# Runs a study on a real single-node SLURM, and checks that the results equal a local run's.
# The scheduler kills a job that takes more memory than it asked for, so foldrank must stop the cell first.
#
#   sudo ./in-venv tests/cluster/slurm.sh
#
# For a throwaway Debian machine with slurmctld, slurmd, slurm-client, munge and iproute2: it writes
# /etc/slurm, because the job-step plugin drops SLURM_CONF. The daemons see only a loopback of their own.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
if [ -e /etc/slurm/slurm.conf ] || [ -e /etc/slurm/cgroup.conf ]; then
    echo "This machine has a SLURM configuration already, and it is left alone." >&2
    exit 1
fi
temp_directory=$(mktemp -d)
chmod 755 "$temp_directory"
namespace=foldrank-slurm-$$
host=$(hostname -s)

run_isolated() { ip netns exec "$namespace" "$@"; }
clean_up() {
    for file in "$temp_directory"/{slurmd,slurmctld,munged}.pid; do
        [ ! -s "$file" ] || kill "$(cat "$file")" || true
    done
    ip netns delete "$namespace"
    rm -f /etc/slurm/{slurm,cgroup}.conf
    echo "Logs and results are in $temp_directory"
}
ip netns add "$namespace"
trap clean_up EXIT
run_isolated ip link set lo up
run_isolated ip address add 127.0.0.2/8 dev lo # name lookup wants an address besides the first

mkdir -p /etc/slurm "$temp_directory"/{state,spool,local,cluster,unset}
echo CgroupPlugin=cgroup/v1 >/etc/slurm/cgroup.conf
cat >/etc/slurm/slurm.conf <<CONF
ClusterName=test
SlurmUser=root
SlurmctldHost=$host(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/munge
AuthInfo=socket=$temp_directory/munge.sock
StateSaveLocation=$temp_directory/state
SlurmdSpoolDir=$temp_directory/spool
SlurmctldPidFile=$temp_directory/slurmctld.pid
SlurmdPidFile=$temp_directory/slurmd.pid
SlurmctldLogFile=$temp_directory/slurmctld.log
SlurmdLogFile=$temp_directory/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherParams=OverMemoryKill
JobAcctGatherFrequency=1
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
ReturnToService=2
MinJobAge=3600
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 Sockets=1 CoresPerSocket=2 RealMemory=8000
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP
CONF
mungekey --create --keyfile "$temp_directory/munge.key"
run_isolated munged --key-file "$temp_directory/munge.key" --socket "$temp_directory/munge.sock" --pid-file "$temp_directory/munged.pid" \
    --log-file "$temp_directory/munged.log" --seed-file "$temp_directory/munged.seed"
run_isolated slurmctld
run_isolated slurmd

# The large dataset has enough rows for its cells to run as one job per fold.
export PYTHONPATH=$here/..
for site in local cluster unset; do
    python -c 'import sys, synthetic; synthetic.make_blobs(5000).to_csv(sys.argv[1], index=False)' "$temp_directory/$site/large.csv"
    cat >"$temp_directory/$site/allocating.py" <<MODULE
import time
from sklearn.dummy import DummyClassifier


class Allocating(DummyClassifier):
    def fit(self, X, y):
        self.store = []
        while len(self.store) < 60:
            self.store.append(b"x" * 10**8)
            time.sleep(0.2)
        return super().fit(X, y)
MODULE
done
for site in local cluster; do
    cat >"$temp_directory/$site/study.yaml" <<STUDY
folds: 3
memory: 1
datasets:
  - {path: large.csv}
  - {bundled: growth, curves: {bases: {fpca: [2, 4]}}}
classifiers: [qda, rf, allocating.Allocating]
STUDY
done
printf 'datasets: [{bundled: wine}]\nclassifiers: [allocating.Allocating]\n' >"$temp_directory/unset/study.yaml"

run_on_cluster() {
    run_isolated foldrank run "$1" -- --workflow-profile slurm --jobs 3 --retries 0 \
        --slurm-no-account --default-resources slurm_partition=main --slurm-status-command squeue \
        --slurm-init-seconds-before-status-checks 2 --seconds-between-status-checks 2
}
time foldrank run "$temp_directory/local/study.yaml"
time run_on_cluster "$temp_directory/cluster/study.yaml"
run_on_cluster "$temp_directory/unset/study.yaml"
echo "SLURM completed $(run_isolated squeue --noheader --states=COMPLETED | wc -l) jobs."

if run_isolated srun --mem=200 python -c 'import time; store = b"x" * 10**9; time.sleep(20)'; then
    echo "This SLURM does not enforce memory." >&2
    exit 1
fi
python -c '
import sys, foldrank, study_helpers
local, cluster, unset = (foldrank.load_results(f"{sys.argv[1]}/{p}/results") for p in ("local", "cluster", "unset"))
study_helpers.assert_same_results(local, cluster)
assert set(cluster.scores["reason"].dropna()) == {"exceeded the memory limit of 1 GB"}
assert unset.scores["reason"].tolist() == ["exceeded the memory limit of 2 GB"]
print("The results on the cluster equal the local ones, and only the cells over the memory limit failed.")' "$temp_directory"
