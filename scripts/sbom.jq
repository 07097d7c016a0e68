# A CycloneDX bill of materials, from the lines of `cargo tree` and from Cargo.lock.
def library($name; $version; $purl; $licence):
  {type: "library", $name, $version, $purl, "bom-ref": $purl, licenses: [{expression: $licence}]};

([$lock | capture("name = \"(?<name>.+)\"\nversion = \"(?<version>.+)\"\nsource = .+\nchecksum = \"(?<value>.+)\""; "g")
  | {key: "\(.name) \(.version)", value}] | from_entries) as $checksums
| [split("\n")[] | capture("^(?<name>\\S+) v(?<version>[^ |]+)[|](?<licence>[^|]*)")]
| unique
| map(library(.name; .version; "pkg:cargo/\(.name)@\(.version | @uri)"; .licence | gsub(" ?/ ?"; " OR "))
    + {hashes: [{alg: "SHA-256", content: $checksums["\(.name) \(.version)"]}]})
| {
  bomFormat: "CycloneDX",
  specVersion: "1.5",
  version: 1,
  metadata: {
    component: {type: "container", name: "m3db-operator", $version, purl: "pkg:oci/m3db-operator@\($digest | @uri)"}
  },
  components: (. + [
    library("rust-std"; $rust; "pkg:generic/rust-std@\($rust)"; "MIT OR Apache-2.0")
      + {description: "Rust's standard library, with the musl that it brings"},
    library("ca-certificates"; $certificates; "pkg:deb/debian/ca-certificates@\($certificates | @uri)"; "MPL-2.0")
  ])
}
