# shellcheck shell=sh
# Runs before the database. M3 would take a known host ID on an empty disk for a healthy replica.
data=/var/lib/m3db
given=/etc/m3db/pod-identity
files=${DATA_DIRECTORY:-$data}
# A pod's check runs again after a reboot, with the same annotations.
passed=/var/lib/m3kv/.volume-checked

refuse() {
    printf '%s\n' "$1" | tee /dev/termination-log
    exit 1
}

holds() {
    for path in "$@"; do
        [ -e "$path" ] && [ "$path" != ./lost+found ] && return 0
    done
    return 1
}

holds_shards() {
    holds "$files"/data/*/* && return 0
    for path in "$files" "$files"/data "$files"/data/*; do
        [ ! -d "$path" ] || ls -Al "$path" >/dev/null || refuse "$VOLUME_UNUSABLE"
    done
    return 1
}

may_be_marked() {
    case $expected in
        new | "copy of $found") true ;;
        unmarked | "copy of "*) [ -z "$found" ] && holds ./* ;;
        # Under any other ID, M3 would have erased the shards.
        unproven) [ -z "$found" ] && holds_shards ;;
        *) false ;;
    esac
}

# An operator that gives no list, as 0.15 after a rollback, could not tell the ID of a lost node from a stranger's.
is_foreign() {
    [ -n "$found" ] && [ "$expected" != "copy of $found" ] && [ -s $given/earlier-host-ids ] &&
        ! grep -qxF -e "$found" $given/earlier-host-ids
}

trap 'exit 143' TERM
echo "waiting for the operator to give this pod its host ID"
# The kubelet looks at its containers once a second, so a moment that is lost here can cost a whole one.
looks=0
until [ -s $given/identity ]; do
    looks=$((looks + 1))
    if [ $looks -lt 100 ]; then sleep 0.02; else sleep 0.2; fi
done
id=$(cat $given/identity) expected=$(cat $given/volume-state) found=

# What cannot be seen has not been lost.
{ cd $data && ls -Al >/dev/null; } || refuse "$VOLUME_UNUSABLE"
[ ! -e .host-id ] || found=$(cat .host-id) || refuse "$VOLUME_UNUSABLE"
if [ "$(cat $passed 2>/dev/null)" = "$POD_UID $id" ]; then
    [ "$found" = "$id" ] || refuse "$VOLUME_LOST"
    exit 0
fi
if [ "$found" != "$id" ]; then
    ! is_foreign || refuse "$VOLUME_FOREIGN$(printf %.300s "$found")"
    may_be_marked || refuse "$VOLUME_LOST"
    { printf %s "$id" >.host-id.new && mv .host-id.new .host-id; } || refuse "$VOLUME_UNUSABLE"
    sync .host-id 2>/dev/null || sync
fi

# M3 sweeps only data/ of a deleted namespace.
while IFS= read -r name || [ -n "$name" ]; do
    case $name in '' | . | .. | */*) continue ;; esac
    rm -rf "$files/data/$name" "$files/snapshots/$name" "$files"/index/*/"$name" || refuse "$VOLUME_UNUSABLE"
done <$given/erase-namespaces
[ ! -s $given/reindex ] || rm -rf "$files/index" || refuse "$VOLUME_UNUSABLE"
printf %s "$POD_UID $id" >$passed || true
