# shellcheck shell=bash
# Archives and OCI image layouts whose bytes depend only on their files and on SOURCE_DATE_EPOCH.

sha256() { sha256sum <"$1" | cut -c-64; }

# archive FOLDER: prints a tar of what it holds.
archive() (
    cd "$1" || exit
    tar --create --format=gnu --sort=name --mtime="@$SOURCE_DATE_EPOCH" --owner=0 --group=0 --numeric-owner \
        --mode=u=rwX,go=rX,a-s -- *
)

# oci_blob LAYOUT TYPE: stores its input, and prints the descriptor.
oci_blob() {
    local blobs=$1/blobs/sha256 hash
    mkdir -p "$blobs" && cat >"$blobs/new"
    hash=$(sha256 "$blobs/new") && mv "$blobs/new" "$blobs/$hash"
    jq -nc --arg mediaType "application/vnd.oci.image.$2" --arg digest "sha256:$hash" \
        --argjson size "$(stat -c %s "$blobs/$hash")" '$ARGS.named'
}

# oci_image LAYOUT ROOT ARCHITECTURE CONFIG: stores an image of one layer, and prints its descriptor.
oci_image() {
    local platform layer config
    platform=$(jq -nc --arg architecture "$3" '{$architecture, os: "linux"}')
    archive "$2" >"$2.tar"
    layer=$(gzip -n <"$2.tar" | oci_blob "$1" layer.v1.tar+gzip)
    config=$(jq -c --argjson config "$4" --argjson time "$SOURCE_DATE_EPOCH" --arg id "sha256:$(sha256 "$2.tar")" \
        '. + {created: ($time | todate), $config, rootfs: {type: "layers", diff_ids: [$id]}}' <<<"$platform" |
        oci_blob "$1" config.v1+json)
    jq -nc --argjson config "$config" --argjson layer "$layer" \
        '{schemaVersion: 2, mediaType: "application/vnd.oci.image.manifest.v1+json", $config, layers: [$layer]}' |
        oci_blob "$1" manifest.v1+json | jq -c --argjson platform "$platform" '. + {$platform}'
}

# oci_index LAYOUT NAME:TAG: completes the layout with the images whose descriptors it reads, and prints its digest.
oci_index() {
    local index='{schemaVersion: 2, mediaType: "application/vnd.oci.image.index.v1+json", manifests: .}' name=$2
    # containerd imports it under this name, and a kubelet asks for it in full.
    [[ $name == */* ]] || name=docker.io/library/$name
    jq -sc "$index" | oci_blob "$1" index.v1+json | jq -c --arg name "$name" --arg tag "${2##*:}" \
        '[.annotations = {"io.containerd.image.name": $name, "org.opencontainers.image.ref.name": $tag}] | '"$index" >"$1/index.json"
    echo '{"imageLayoutVersion": "1.0.0"}' >"$1/oci-layout"
    jq -r '.manifests[0].digest' "$1/index.json"
}
