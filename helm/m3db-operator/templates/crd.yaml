{{- /*
A template, not a file in crds/: Helm would otherwise never upgrade the CRD, and an upgrade from 0.14
would delete it with every cluster. It is read as data, because its descriptions hold template syntax.
*/ -}}
{{- if ne (toString (.Values.crd).install) "false" -}}
{{- $crd := .Files.Get "files/m3dbclusters.yaml" | required "files/m3dbclusters.yaml is missing: run scripts/generate" | fromYaml -}}
{{- /* A CRD from before 0.14 keeps this on unless told otherwise. Argo CD never finds one that spells out false in sync. */ -}}
{{- if dig "spec" "preserveUnknownFields" false (lookup $crd.apiVersion $crd.kind "" $crd.metadata.name) -}}
{{- $_ := set $crd.spec "preserveUnknownFields" false -}}
{{- end -}}
{{ toYaml $crd }}
---
{{ .Files.Get "files/m3dbbackups.yaml" | required "files/m3dbbackups.yaml is missing: run scripts/generate" | fromYaml | toYaml }}
{{- end }}
