#!/usr/bin/env bash
# Holds real phone calls through Asterisk, from baresip phones. It needs Debian. Its arguments go to vitest.
set -euo pipefail
cd "$(dirname "$0")/.."

if ! command -v baresip >/dev/null || ! command -v ip >/dev/null || ! ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1; then
  as_root=$([ "$(id -u)" = 0 ] || echo sudo)
  $as_root apt-get update --quiet=2
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet=2 --no-install-recommends baresip-core iproute2 postgresql
fi
export ASTERISK_FOLDER="${ASTERISK_FOLDER:-$PWD/node_modules/.cache/asterisk}"
scripts/get-asterisk.sh "$ASTERISK_FOLDER"

# Both programs open sockets on every address, so they get a network that has only loopback.
exec scripts/loopback-only.sh npx vitest run --project drill --reporter verbose sip "$@"
