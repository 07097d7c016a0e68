# shellcheck shell=bash
# What the scripts beside it share. Sourcing it moves to the repository's root.
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

export LAB_STATE=${LAB_STATE:-/var/tmp/m3-lab} LAB_TOOLS=${LAB_TOOLS:-/var/tmp/m3-lab-tools}
PATH=$PATH:$LAB_TOOLS/bin
CHART=helm/m3db-operator
LAB_REGISTRY=10.88.0.1:5000/release
# shellcheck disable=SC2034
VERSION=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
# The commit of 0.15, which scenarios upgrade from and roll back to.
RELEASED=ae6198ab59971a6a3339f7b4ea32ea316cea29f7

clean_up() {
    [ -z "${ASIDE:-}" ] || kill -- "-$ASIDE" 2>/dev/null || true
    if [ -n "${SECOND_LAB:-}" ]; then
        kill -- "-$SECOND_LAB" 2>/dev/null || true
        LAB_STATE=$LAB_STATE-exclusive scripts/lab down
    fi
    [ -z "${OWN_LAB:-}" ] || scripts/lab down
    [ -z "${SCRATCH:-}" ] || rm -rf "$SCRATCH"
}
trap clean_up EXIT

fail() { echo "${0##*/}: $*" >&2; exit 1; }
step() { printf '\n== [%d:%02d] %s\n' $((SECONDS / 60)) $((SECONDS % 60)) "$*"; }
usage() { sed -n '2,/^set /s/^# \?//p' "scripts/${0##*/}"; }

# Relative to where the caller stood, not to the repository.
resolve_m3dbnode() {
    local name path
    for name in M3DBNODE M3COORDINATOR M3AGGREGATOR GO_OPERATOR GO_OPERATOR_REPO LAB_KUBE_ROUTER; do
        [ -n "${!name:-}" ] || continue
        path=$(cd "$OLDPWD" && realpath -m "${!name}")
        [ -x "$path" ] || fail "$name=$path is missing or not executable"
        export "$name=$path"
    done
}

# build CARGO_ARGUMENT...: builds, and fills BUILT with each program's path by name.
# A script that this one calls takes the same programs, since a build that runs aside may hold Cargo's lock for long.
declare -A BUILT
build() {
    local name path
    [ -n "${BUILT_BY_CALLER:-}" ] ||
        BUILT_BY_CALLER=$(cargo build --workspace --exclude simulation --message-format json-render-diagnostics "$@" |
            jq -r 'select(.executable) | "\(.target.name) \(.executable)"')
    export BUILT_BY_CALLER
    while read -r name path; do BUILT[$name]=$path; done <<<"$BUILT_BY_CALLER"
}

has_released_commit() { git cat-file -e "$RELEASED^{commit}" 2>/dev/null; }

# After `build`: builds that commit's operator on the same compiled dependencies. Sets BUILT[released] and RELEASED_CHART.
build_released() {
    local target=${BUILT[m3db-operator]%/*/*}
    local folder=$target/released-$RELEASED
    BUILT[released]=$folder/target/debug/m3db-operator
    export RELEASED_CHART=$folder/$CHART
    [ ! -x "${BUILT[released]}" ] || return 0
    mkdir -p "$folder"
    git archive "$RELEASED" | tar -xC "$folder"
    # --examples builds nothing, but gives the dependencies the features that the tests' build gave them.
    # Without a profile of its own, Cargo would take this crate and today's for one and the same.
    CARGO_BUILD_BUILD_DIR=$target cargo build --locked --manifest-path "$folder/Cargo.toml" --target-dir "$folder/target" \
        --workspace --bin m3db-operator --examples --config profile.dev.package.m3db-operator.strip=true
}

# aside LOG COMMAND...: runs a command in the background, on whatever processor time the lab leaves; sets ASIDE.
# Where Linux shares time out by session, nice alone would count for nothing.
aside() {
    local log=$1; shift
    setsid bash -c 'echo 19 2>/dev/null >/proc/self/autogroup; exec nice -n 19 "$@"' aside "$@" >"$log" 2>&1 &
    ASIDE=$!
}

# rejoin LOG: waits for that command, shows what it printed, and returns its status.
rejoin() {
    local status=0
    wait "$ASIDE" || status=$?
    ASIDE=
    cat "$1" && rm "$1"
    return $status
}

# Starts a lab unless one is up. One that we start ends with the script, unless KEEP_LAB is set.
start_lab() {
    scripts/lab status && return
    scripts/lab down
    [ -n "${KEEP_LAB:-}" ] || OWN_LAB=1
    scripts/lab up
}

wait_for_services() {
    # The hub is no Node, and its kube-proxy looks for one for half a minute before it routes any Service.
    scripts/lab run timeout 120 sh -c 'until curl -ks -m 1 -o /dev/null https://kubernetes.default.svc; do sleep 0.5; done'
}

# publish_database TAG...: the same program under each.
publish_database() {
    local refs programs=("m3dbnode=${BUILT[stand-in]}" "m3coordinator=${BUILT[stand-in]}")
    [ -z "${M3DBNODE:-}" ] || programs=("m3dbnode=$M3DBNODE" ${M3COORDINATOR:+"m3coordinator=$M3COORDINATOR"})
    if [[ -n ${M3DBNODE:-} && -n ${M3_SMALL:-} ]]; then
        programs=(m3dbnode=e2e/small-m3/m3dbnode small.yml=e2e/small-m3/small.yml "m3dbnode-real=$M3DBNODE" "${programs[@]:1}")
    fi
    refs=$(printf 'quay.io/m3db/m3dbnode:%s,' "$@")
    scripts/lab image "${refs%,}" "${programs[@]}"
}

# publish_aggregator TAG...: likewise. The stand-in's cannot talk to real M3, so there it needs M3AGGREGATOR.
publish_aggregator() {
    local refs program=${BUILT[stand-in]}
    [ -z "${M3DBNODE:-}" ] || program=${M3AGGREGATOR:-}
    refs=$(printf 'quay.io/m3db/m3aggregator:%s,' "$@")
    [ -z "$program" ] || scripts/lab image "${refs%,}" "m3aggregator=$program"
}

publish_etcd() {
    scripts/lab image "$(sed -n 's/^ *image: //p' docs/examples/etcd.yaml),quay.io/coreos/etcd:next" "$LAB_TOOLS/bin/etcd"
}

# After `build`: makes a release of those programs in the lab's folder, and pushes it to the lab's registry.
publish_release() {
    local programs=(--programs "${BUILT[m3db-operator]%/*}")
    if [ -n "${OPTIMISED:-}" ]; then
        programs=(--arch amd64)
        # The lab has no route to what a build fetches.
        scripts/release "${programs[@]}" --out "$LAB_STATE/release" >/dev/null
    fi
    # The lab's /proc has only the lab's own processes.
    scripts/lab run unshare --mount-proc scripts/release "${programs[@]}" --out "$LAB_STATE/release" \
        --push $LAB_REGISTRY --plain-http >"$LAB_STATE/logs/release.log" 2>&1 || fail "$(cat "$LAB_STATE/logs/release.log")"
}

# publish_images M3_TAG...: our release; M3 and etcd, under the names that docs/examples use; and Prometheus.
publish_images() {
    publish_release
    publish_database "$@"
    publish_aggregator "$@"
    [ -z "${GO_OPERATOR:-}" ] || scripts/lab image quay.io/m3db/m3db-operator:v0.14.0 "m3db-operator=$GO_OPERATOR"
    publish_etcd
    scripts/lab image prometheus:lab "$LAB_TOOLS/bin/prometheus"
}
