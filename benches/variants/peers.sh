#!/bin/bash
# usage: peers.sh FOLDER. Makes the inputs there, and prints: workload, peer, seconds.
set -euo pipefail
: "${PEERS:?set PEERS to the folder that holds the peers}"
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:?usage: peers.sh FOLDER}"
cd "$1"
export PYTHONDONTWRITEBYTECODE=1
python=$PEERS/nucleus/bin/python
if [ ! -x "$python" ] || ! command -v bcftools >/dev/null; then
  echo "Nucleus and bcftools make the inputs: run $here/setup.sh" >&2
  printf '%s\tbcftools\tmissing\n' merge-to-tfrecord merge-to-vcf.gz gvcf-merge
  exit
fi
[ -e counts.json ] || "$python" "$here/inputs.py" >&2
"$python" "$here/peers.py"
