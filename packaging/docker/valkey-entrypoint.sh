#!/bin/sh
# Adds Bloomline to a server's command line, and hands over to the image's own entry script. That
# script's VALKEY_EXTRA_FLAGS would not do, because it is added to every command, valkey-cli too.
set -eu
case ${1:-} in
valkey-server | redis-server | */valkey-server | */redis-server | -* | *.conf)
  case " $* " in
  *" --sentinel "* | *" --version "* | *" --help "* | *" --test-memory "* | *libbloomline.so*) ;;
  *) set -- "$@" --loadmodule /usr/local/lib/libbloomline.so ;;
  esac
  ;;
esac
exec docker-entrypoint.sh "$@"
