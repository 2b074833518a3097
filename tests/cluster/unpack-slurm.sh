#!/bin/sh
# Unpack Debian's SLURM, and the libraries that this machine lacks, into the folder $1.
# It is not installed: with its clients on PATH and no daemon, every Snakemake call waits 10 s.
set -eu
work="$PWD/$1.partial"
rm -rf "$work"
mkdir -p "$work/archives/partial"
apt-get update
apt-get install --yes --download-only --reinstall --no-install-recommends \
    --option Dir::Cache::archives="$work/archives" \
    slurmctld slurmd slurm-client slurm-wlm-basic-plugins munge iproute2
for package in "$work"/archives/*.deb; do
    dpkg --extract "$package" "$work"
done
# A daemon tells its role from its name, which Debian would give it through a link.
for daemon in "$work"/usr/sbin/*-wlm; do
    mv "$daemon" "${daemon%-wlm}"
done
rm -r "$work/archives"
mv "$work" "$1"
