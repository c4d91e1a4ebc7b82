#!/bin/sh
# usage: [DESTDIR=FOLDER] install.sh [PREFIX]
# Copies Bloomline to PREFIX, /usr/local by default, with a configuration that works from anywhere.
set -eu
from=$(dirname "$0")
prefix=${1:-/usr/local}
case $prefix in /*) ;; *) prefix=$PWD/$prefix ;; esac
to=${DESTDIR:-}$prefix
data=${prefix%/usr}/var/lib/bloomline

umask 022
mkdir -p "$to/bin" "$to/lib" "$to/share" "${DESTDIR:-}$data"
# Unlike cp, install makes a new file, and so leaves a running server's code alone.
install -m 755 "$from"/bin/* "$to/bin/"
install -m 755 "$from"/lib/* "$to/lib/"
cp -R "$from"/share/* "$to/share/"
while IFS= read -r line; do
  case $line in
  'dir "."') line="dir \"$data\"" ;;
  'loadmodule "./'*) line="loadmodule \"$prefix/${line#*./}" ;;
  esac
  printf '%s\n' "$line"
done <"$from/share/bloomline/redis.conf" >"$to/share/bloomline/redis.conf"

echo "Start it with: redis-server $prefix/share/bloomline/redis.conf"
echo "Its data goes to $data, which the server's user must own."
