# shellcheck shell=sh
# Runs before the database. M3 would take a known host ID on an empty disk for a healthy replica.
mark=/var/lib/m3db/.host-id
given=/etc/m3db/pod-identity
trap 'exit 143' TERM
echo "waiting for the operator to give this pod its host ID"
until [ -s $given/identity ]; do sleep 0.2; done
id=$(cat $given/identity)
[ -s $mark ] && [ "$(cat $mark)" = "$id" ] && exit 0
holds_files() {
    for path in /var/lib/m3db/*; do
        [ -e "$path" ] && [ "$path" != /var/lib/m3db/lost+found ] && return 0
    done
    return 1
}
case $(cat $given/volume-state) in
    new) true ;;
    unmarked) [ ! -s $mark ] && holds_files ;;
    "copy of $(cat $mark 2>/dev/null)") true ;;
    "copy of "*) [ ! -s $mark ] && holds_files ;;
    *) false ;;
esac || { echo "$VOLUME_LOST" | tee /dev/termination-log; exit 1; }
printf %s "$id" >$mark.new && mv $mark.new $mark && { sync $mark 2>/dev/null || sync; }
