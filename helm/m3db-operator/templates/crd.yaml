{{- /*
A template, not a file in crds/: Helm would otherwise never upgrade the CRD, and an upgrade from 0.14
would delete it with every cluster. It is read as data, because its descriptions hold template syntax.
*/ -}}
{{ .Files.Get "files/m3dbclusters.yaml" | required "files/m3dbclusters.yaml is missing: run scripts/generate" | fromYaml | toYaml }}
