#!/usr/bin/env bash
# Runs a command in a network of its own, which has only loopback.
as_user=$([ "$(id -u)" = 0 ] || echo --map-current-user --keep-caps)
LOOPBACK_ONLY=1 exec unshare $as_user --net bash -c 'ip link set lo up && exec "$@"' - "$@"
