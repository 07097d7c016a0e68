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
The image. Reused values may still name the Go operator's, which cannot run under this chart: its
repository gives way to ours, and so does its last tag when only the repository was set anew.
*/}}
{{- define "m3db-operator.image" -}}
{{- $default := (.Files.Get "files/defaults.yaml" | fromYaml).image.repository -}}
{{- $repository := (.Values.image).repository | default $default -}}
{{- $tag := (.Values.image).tag | default .Chart.AppVersion | toString -}}
{{- $version := regexFind `^v?\d+\.\d+\.\d+` $tag | default "0.0.0" -}}
{{- if and (eq $repository "quay.io/m3db/m3db-operator") (semverCompare "<0.15.0" $version) -}}
{{- $repository = $default -}}
{{- $tag = .Chart.AppVersion -}}
{{- else if eq $tag "v0.14.0" -}}
{{- $tag = .Chart.AppVersion -}}
{{- end -}}
{{- printf "%s:%s" $repository $tag -}}
{{- end -}}

{{/* Not empty if the kubelets are asked, which takes rights that no namespace can give. */}}
{{- define "m3db-operator.asksKubelets" -}}
{{- $values := include "m3db-operator.values" . | fromYaml -}}
{{- if and $values.diskUse.enabled (not $values.watchNamespace) }}yes{{ end -}}
{{- end -}}
