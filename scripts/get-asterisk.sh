#!/usr/bin/env bash
# scripts/get-asterisk.sh FOLDER
# Unpacks Debian unstable's Asterisk, with all that it needs, into FOLDER/root. It installs nothing on the machine.
set -euo pipefail
mkdir -p "$1"
cd "$1"
[ -x root/usr/sbin/asterisk ] && exit 0
mkdir -p lists/partial cache/archives/partial
touch status
. /etc/os-release
mirror=$(apt-get indextargets --format '$(REPO_URI)' "Codename: $VERSION_CODENAME" | sed -n 1p)
echo "deb $mirror sid main" >sid.list
apart=(--quiet=2 -o "Dir::Etc::SourceList=$PWD/sid.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$PWD/lists"
  -o "Dir::State::status=$PWD/status" -o "Dir::Cache=$PWD/cache")
apt-get "${apart[@]}" update
apt-get "${apart[@]}" install --yes --download-only --no-install-recommends asterisk
for package in cache/archives/*.deb; do dpkg-deb --extract "$package" unpacked; done
mv unpacked root
