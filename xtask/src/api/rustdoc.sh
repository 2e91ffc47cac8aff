#!/bin/sh
# A stable rustdoc writes JSON only under this variable. Set for all of Cargo, it would make
# build scripts run again, and so rebuild the dependencies.
RUSTC_BOOTSTRAP=1 exec rustdoc "$@"
