{{- $values := include "m3db-operator.values" . | fromYaml -}}
{{- $name := include "m3db-operator.name" . -}}
{{- $ownLabels := printf "%s\n%s" (include "m3db-operator.selector" .) (include "m3db-operator.labels" .) | fromYaml -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "m3db-operator.labels" . | nindent 4 }}
spec:
  replicas: {{ int $values.replicas }}
  selector:
    matchLabels: {{- include "m3db-operator.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge $ownLabels $values.podLabels | toYaml | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name | quote }}
      securityContext: {{- toYaml $values.podSecurityContext | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- with $values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "m3db-operator.selector" $ | nindent 14 }}
        {{- end }}
        {{- end }}
      containers:
        - name: m3db-operator
          image: {{ include "m3db-operator.image" . | quote }}
          {{- with $values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args:
            - --operator-name={{ $name }}
            {{- with $values.watchNamespace }}
            - --namespace={{ . }}
            {{- end }}
            {{- if include "m3db-operator.asksKubelets" . }}
            - --disk-interval={{ int ($values.diskUse.intervalSeconds | default 60) }}
            {{- end }}
            {{- range $values.analysis.allowedHosts }}
            - {{ printf "--allow-analysis-host=%s" . | quote }}
            {{- end }}
            {{- range $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: ENVIRONMENT
              value: {{ quote $values.environment }}
            - name: MOVER_IMAGE
              value: {{ include "m3db-operator.image" . | quote }}
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            {{- with $values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: 8080
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml $values.resources | nindent 12 }}
          securityContext: {{- toYaml $values.securityContext | nindent 12 }}
