#!/usr/bin/env bash
# workloads.sh FOLDER WORKLOAD: times feedline on the files that peers.sh left there.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
programs=${CARGO_TARGET_DIR:-$here/../../target}/release
# This job is so short that a warm process would flatter it beside bcftools, which starts anew.
if [ "$2" = merge-to-tfrecord ]; then
  exec python3 -B "$here/as_command.py" "$programs/feedline" "$1"
fi
exec "$programs/variants-workloads" "$@"
