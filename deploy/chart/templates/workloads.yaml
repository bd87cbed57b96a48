{{- range $workload := include "moonloop.workloads" . | fromYamlArray }}
{{- $_ := set $workload "root" $ }}
{{- $daemon := eq .kind "DaemonSet" }}
{{- $placement := $daemon | ternary $.Values.exportDaemonSet $.Values }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .name }}
  {{- include "moonloop.metadata" . | nindent 2 }}
  annotations: {{ toJson $.Values.serviceAccount.annotations }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .name }}-scripts
  {{- include "moonloop.metadata" . | nindent 2 }}
{{- with $.Values.scripts }}
data:
  {{- toYaml . | nindent 2 }}
{{- end }}
---
apiVersion: apps/v1
kind: {{ .kind }}
metadata:
  name: {{ .name }}
  {{- include "moonloop.metadata" . | nindent 2 }}
spec:
  {{- if not $daemon }}
  replicas: {{ $.Values.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "moonloop.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "moonloop.selector" . | fromYaml) $.Values.podLabels | toYaml | nindent 8 }}
      annotations: {{ toJson $.Values.podAnnotations }}
    spec:
      serviceAccountName: {{ .name }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      # Passes get 20 s to finish, and then each controller's `stop` gets 30.
      terminationGracePeriodSeconds: 60
      # A Service named consul would otherwise fill the environment with CONSUL_ variables.
      enableServiceLinks: false
      imagePullSecrets: {{ toJson $.Values.imagePullSecrets }}
      priorityClassName: {{ quote $.Values.priorityClassName }}
      nodeSelector: {{ toJson $placement.nodeSelector }}
      tolerations: {{ toJson $placement.tolerations }}
      {{- if not $daemon }}
      affinity: {{ toJson $.Values.affinity }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "moonloop.selector" . | nindent 14 }}
      {{- end }}
      volumes: {{ toJson $.Values.volumes }}
      containers:
        - name: moonloop
          image: "{{ $.Values.image.repository }}:{{ $.Values.image.tag | default $.Chart.AppVersion }}"
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            {{- include "moonloop.args" . | nindent 12 }}
          env:
            - name: HOST_IP
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
            {{- if has "export" .controllers }}
            - name: KSE_POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- end }}
            {{- range $.Values.env }}
            - {{ toJson . }}
            {{- end }}
          envFrom: {{ toJson $.Values.envFrom }}
          volumeMounts: {{ toJson $.Values.volumeMounts }}
          ports:
            - {name: http, containerPort: {{ $.Values.port }}}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson $.Values.resources }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
{{- end }}
