#!/bin/bash
# Process 1 of a test host: host.sh FOLDER NAME CGROUP KEPT... -- COMMAND...
# FOLDER becomes its /tmp, which hides every other host's. KEPT folders under /tmp stay visible.
set -eu
folder=$1 name=$2 cgroup=$3
shift 3

hostname "$name"
for file in hosts nsswitch.conf resolv.conf; do
    mount --bind "$folder/../$file" "/etc/$file"
done
mount -t tmpfs shm /dev/shm
if [ -n "$cgroup" ]; then
    echo $$ >"$cgroup/cgroup.procs"
    mount --bind "$cgroup" /sys/fs/cgroup/memory # where Ray looks for its limit
fi
while [ "$1" != -- ]; do
    mkdir -p "$folder/${1#/tmp/}"
    mount --bind "$1" "$folder/${1#/tmp/}"
    shift
done
shift
mount --rbind "$folder" /tmp
cd /tmp/home

"$@"
exit # not before: the shell stays, to reap orphans
