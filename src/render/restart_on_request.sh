# shellcheck shell=sh
# This pod would lose its data if it were deleted, so the operator has only its process restarted.
(
    request=/etc/m3db/pod-identity/restart-process
    read -r seen <$request
    latest=$seen
    while [ "$latest" = "$seen" ]; do
        sleep 1
        read -r latest <$request
    done
    # Until the Service has stopped sending writes here.
    sleep 2
    kill $$
) &
