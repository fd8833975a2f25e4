#!/bin/sh
# `entrypoint.sh --compile` compiles the kernels while the image is built. Any other arguments go to
# stream-dre, which then finds them compiled.
#
# numba files compiled code under the processor's name, which differs from machine to machine. So
# the image holds code for any processor of its architecture, and for those with AVX2.
set -eu
compiled=${KERNELS_DIR:-/opt/kernels}
export NUMBA_CPU_FEATURES=

targets=generic
if ld.so --help | grep -q 'x86-64-v3 (supported'; then
  targets="generic x86-64-v3"
fi

if [ "${1:-}" = --compile ]; then
  for target in $targets; do
    NUMBA_CPU_NAME=$target NUMBA_CACHE_DIR=$compiled/$target python -m stream_dre.sidecar.warm_up
  done
  chmod -R a+rX "$compiled"
  exit
fi

for target in $targets; do
  if [ -d "$compiled/$target" ]; then
    export NUMBA_CPU_NAME="$target"
  fi
done
# numba reads no cache that it cannot write to, and the image may be mounted read-only.
mkdir -p "$NUMBA_CACHE_DIR" && cp -R "$compiled/$NUMBA_CPU_NAME/." "$NUMBA_CACHE_DIR" || true
exec stream-dre "$@"
