{{- define "moonloop.name" -}}
{{ (contains "moonloop" .Release.Name) | ternary .Release.Name (printf "%s-moonloop" .Release.Name) | trunc 53 | trimSuffix "-" }}
{{- end }}

{{/*
The workloads, as YAML. Each has an account, roles and a scripts ConfigMap of its own, so that a pod
on every node holds no more than export's rights.
*/}}
{{- define "moonloop.workloads" -}}
{{- $name := include "moonloop.name" . }}
{{- $controllers := uniq .Values.controllers }}
{{- if not $controllers }}
  {{- fail "name the controllers to run, as in --set 'controllers={ingress,export}'" }}
{{- end }}
{{- range keys .Values.settings }}
  {{- if not (has . $controllers) }}
    {{- fail (printf "settings.%s is for a controller that is not among the controllers" .) }}
  {{- end }}
{{- end }}
{{- if .Values.exportDaemonSet.enabled }}
  {{- if not (has "export" $controllers) }}
    {{- fail "exportDaemonSet.enabled needs export among the controllers" }}
  {{- end }}
  {{- $controllers = without $controllers "export" }}
- {kind: DaemonSet, name: {{ $name }}-export, controllers: [export]}
{{- end }}
{{- if $controllers }}
- {kind: Deployment, name: {{ $name }}, controllers: {{ toJson $controllers }}}
{{- end }}
{{- end }}

{{/* These take a workload, with the chart's context as its `root`. */}}

{{- define "moonloop.selector" -}}
app.kubernetes.io/name: moonloop
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ eq .kind "DaemonSet" | ternary "export" "controllers" }}
{{- end }}

{{- define "moonloop.metadata" -}}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "moonloop.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{- define "moonloop.args" -}}
- run
- --controllers={{ join "," .controllers }}
- --scripts-configmap={{ .root.Release.Namespace }}/{{ .name }}-scripts
- --listen=:{{ .root.Values.port }}
{{- if eq .kind "Deployment" }}
- --leader-elect
- --lease-name={{ .name }}
{{- else }}
- --set=export.services-enabled=true
- --set=export.consul-host=$(HOST_IP)
{{- end }}
{{- range $controller := .controllers }}
{{- range $key, $value := get $.root.Values.settings $controller | default dict }}
- {{ printf "--set=%s.%s=%s" $controller $key (kindIs "string" $value | ternary $value (toJson $value)) | quote }}
{{- end }}
{{- end }}
{{- range .root.Values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}
