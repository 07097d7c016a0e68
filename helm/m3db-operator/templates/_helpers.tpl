{{/*
The values, as YAML. `helm upgrade --reuse-values` from an older chart brings that chart's values and
none of ours, and a template cannot read values.yaml, so what is missing comes from a copy of it.
*/}}
{{- define "m3db-operator.values" -}}
{{- $values := .Files.Get "files/defaults.yaml" | fromYaml -}}
{{- range $key, $value := .Values -}}
{{- if not (kindIs "invalid" $value) }}{{ $_ := set $values $key $value }}{{ end -}}
{{- end -}}
{{- toYaml $values -}}
{{- end -}}

{{- define "m3db-operator.name" -}}
{{- (.Values.operator).name | default "m3db-operator" -}}
{{- end -}}

{{- define "m3db-operator.selector" -}}
name: {{ include "m3db-operator.name" . | quote }}
operator.m3db.io/component: operator
{{- end -}}

{{- define "m3db-operator.labels" -}}
app.kubernetes.io/name: m3db-operator
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end -}}

{{/*
The image, which scripts/release pins in Chart.yaml. Reused values may still name the Go operator's, which cannot run
under this chart: its repository gives way to ours, and so does its last tag when only the repository was set anew.
They may also have 0.15's default repository, which is in no registry.
*/}}
{{- define "m3db-operator.image" -}}
{{- $ours := index .Chart.Annotations "operator.m3db.io/image-repository" | default "m3db-operator" -}}
{{- $repository := (.Values.image).repository | default $ours -}}
{{- $tag := (.Values.image).tag | default "" | toString -}}
{{- $version := regexFind `^v?\d+\.\d+\.\d+` $tag | default "0.0.0" -}}
{{- $isGoOperators := and (eq $repository "quay.io/m3db/m3db-operator") (semverCompare "<0.15.0" $version) -}}
{{- if or $isGoOperators (eq $tag "v0.14.0") }}{{ $tag = "" }}{{ end -}}
{{- if or $isGoOperators (and (eq $repository "m3db-operator") (not $tag)) }}{{ $repository = $ours }}{{ end -}}
{{- printf "%s:%s" $repository ($tag | default .Chart.AppVersion) -}}
{{- if not $tag }}{{ with index .Chart.Annotations "operator.m3db.io/image-digest" }}@{{ . }}{{ end }}{{ end -}}
{{- end -}}

{{/* Not empty if the kubelets are asked, which takes rights that no namespace can give. */}}
{{- define "m3db-operator.asksKubelets" -}}
{{- $values := include "m3db-operator.values" . | fromYaml -}}
{{- if and $values.diskUse.enabled (not $values.watchNamespace) }}yes{{ end -}}
{{- end -}}
