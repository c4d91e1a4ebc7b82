# shellcheck shell=bash
# What the scripts that start servers share.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# usage: configure MODULE PORT FOLDER
# Writes the sample configuration into FOLDER, for that module and port.
configure() {
  local unwanted='^(loadmodule|port) '
  if redis-server --version | grep -q ' v=6\.'; then
    unwanted='^(loadmodule|port|enable-module-command) '
  fi
  mkdir -p "$3"
  {
    grep -Ev "$unwanted" "$root/redis.conf"
    printf 'port %s\ndir "%s"\nloadmodule "%s"\n' "$2" "$3" "$1"
  } >"$3/redis.conf"
}

is_taken() { (exec 3<>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

require_free() {
  if is_taken "$1"; then
    echo "Port $1 is in use. Choose another, as in: make $(basename "$0") PORT=$(($1 + 100))" >&2
    exit 1
  fi
}

# usage: start FOLDER PORT [OPTION...]
# Starts a configured server in the background, sets $server to its id, and waits until it answers.
start() {
  local folder=$1 port=$2
  shift 2
  redis-server "$folder/redis.conf" --logfile log "$@" &
  server=$!
  until [ "$(redis-cli -p "$port" PING 2>/dev/null)" = PONG ]; do
    kill -0 "$server" 2>/dev/null || { cat "$folder/log" >&2 && exit 1; }
    sleep 0.05
  done
}

# Stops the servers that this script started.
stop_all() {
  local running
  running=$(jobs -p)
  # shellcheck disable=SC2086 # a list of ids
  [ -z "$running" ] || kill $running 2>/dev/null || true
  wait
}
