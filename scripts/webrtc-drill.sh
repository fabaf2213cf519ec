#!/usr/bin/env bash
# Holds spoken calls from Chromium over WebRTC, on a network that loses packets. It needs Debian. Its arguments go to vitest.
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH="$PATH:/usr/sbin"

if ! command -v chromium >/dev/null || ! command -v ip >/dev/null || ! command -v nft >/dev/null; then
  as_root=$([ "$(id -u)" = 0 ] || echo sudo)
  $as_root apt-get update --quiet=2
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet=2 --no-install-recommends chromium iproute2 nftables
fi

exec scripts/loopback-only.sh npx vitest run --project drill --reporter verbose webRtc "$@"
