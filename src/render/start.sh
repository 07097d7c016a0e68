# shellcheck shell=sh disable=SC3045
# M3 keeps two files open for each shard and block, and raises its limit only if it may raise the hard one too.
ulimit -n "$(ulimit -Hn)"
exec m3dbnode "$@"
