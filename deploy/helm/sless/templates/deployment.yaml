{{- $v := .Values -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sless
  namespace: {{ .Release.Namespace }}
  labels: {{- include "sless.labels" . | nindent 4 }}
spec:
  replicas: {{ $v.replicas }}
  strategy:
    {{- if $v.storage.s3.url }}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 100%}
    {{- else }}
    type: Recreate
    {{- end }}
  selector:
    matchLabels: {{- include "sless.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "sless.labels" . | nindent 8 }}
      {{- with $v.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: sless
      # The Services would add variables named SLESS_*, which the operator reads as flags.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ $v.terminationGracePeriodSeconds }}
      {{- with $v.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      securityContext: {{- include "sless.podSecurity" . | nindent 8 }}
      containers:
        - name: operator
          image: {{ include "sless.image" . | quote }}
          imagePullPolicy: {{ $v.image.pullPolicy }}
          args:
            - operator
            - --namespace=$(POD_NAMESPACE)
            - --listen=:8750
            - --internal-listen=:8752
            - --internal-url=https://sless-internal.$(POD_NAMESPACE).svc:8752
            - --service-account=sless
            - --workload-role=sless-workloads
            - --native-secret-role=sless-native-secrets
            {{- $flags := list
              (list "build-namespace" (include "sless.buildNamespace" .))
              (list "public-url" (include "sless.publicURL" .))
              (list "functions-listen" (ternary ":8753" "" $v.functions.enabled))
              (list "api-url" ($v.apiURL | default (ternary (include "sless.serviceURL" .) "" $v.functions.enabled)))
              (list "oidc-issuer" $v.oidc.issuer)
              (list "oidc-client-id" $v.oidc.clientID)
              (list "oidc-scope" (join "," $v.oidc.scopes))
              (list "oidc-ca-file" (and $v.oidc.caConfigMap "/etc/oidc/ca/ca.crt"))
              (list "namespace-domain" $v.namespaceDomain)
              (list "origin-namespace" $v.originNamespace)
              (list "registry" $v.registry.prefix)
              (list "registry-insecure" $v.registry.insecure)
              (list "registry-public" $v.registry.public)
              (list "blobs" ($v.storage.s3.url | default "/data/blobs"))
              (list "secret-refresh" $v.secretRefresh)
              (list "queue" ($v.queue.url | default (printf "nats://sless-queue.%s.svc:4222" .Release.Namespace)))
              (list "queue-secret" (ternary $v.queue.secret "sless-queue" (ne $v.queue.url "")))
              (list "queue-replicas" (ternary $v.queue.replicas "" (ne $v.queue.url "")))
              (list "console-listen" (ternary ":8751" "off" $v.console.enabled))
              (list "log-format" $v.logFormat)
              (list "spares" (toString $v.spares))
              (list "otlp-endpoint" $v.otlpEndpoint)
              (list "kaniko-image" $v.kanikoImage)
              (list "dns-image" $v.dnsImage)
              (list "argo-instance" (include "sless.argoInstance" .))
              (list "argo-role" ($v.argo.install | ternary "sless-argo-workloads" ""))
              (list "argo-api-server" $v.argo.apiServer)
              (list "volume-class" $v.volumes.storageClass)
              (list "shared-volumes" $v.volumes.shared)
              (list "pip-index-url" $v.indexes.pip)
              (list "npm-registry" $v.indexes.npm)
              (list "go-proxy" $v.indexes.goProxy)
              (list "index-ca-file" (and $v.indexes.caConfigMap "/etc/indexes/ca/ca.crt"))
              (list "go-sumdb" $v.indexes.goSumDB) }}
            {{- range $name, $image := $v.baseImages }}
              {{- $flags = append $flags (list "base-image" (printf "%s=%s" $name $image)) }}
            {{- end }}
            {{- range $name, $value := $v.buildEnv }}
              {{- $flags = append $flags (list "build-env" (printf "%s=%s" $name $value)) }}
            {{- end }}
            {{- range $v.allowDNS }}
              {{- $flags = append $flags (list "allow-dns" .) }}
            {{- end }}
            {{- if $v.tls.secret }}
              {{- $flags = concat $flags (list (list "tls-cert" "/tls/tls.crt") (list "tls-key" "/tls/tls.key")) }}
            {{- end }}
            {{- range $v.trustedProxies }}
              {{- $flags = append $flags (list "trusted-proxy" .) }}
            {{- end }}
            {{- range $v.allowEndpoints }}
              {{- $flags = append $flags (list "allow-endpoint" .) }}
            {{- end }}
            {{- range $v.allowHosts }}
              {{- $flags = append $flags (list "allow-host" .) }}
            {{- end }}
            {{- range $v.allowNetwork }}
              {{- $flags = append $flags (list "allow-network" .) }}
            {{- end }}
            {{- range $v.clusterNetworks }}
              {{- $flags = append $flags (list "cluster-network" .) }}
            {{- end }}
            {{- range $v.denyNetwork }}
              {{- $flags = append $flags (list "deny-network" .) }}
            {{- end }}
            {{- if $v.vault.address }}
              {{- $flags = concat $flags (list
                (list "vault-addr" $v.vault.address)
                (list "vault-namespace" $v.vault.namespace)
                (list "vault-auth" $v.vault.auth)
                (list "vault-auth-mount" $v.vault.authMount)
                (list "vault-role" $v.vault.role)
                (list "vault-credential-file" (and $v.vault.credentialSecret "/etc/vault/login/credential"))
                (list "vault-ca-file" (and $v.vault.caConfigMap "/etc/vault/ca/ca.crt"))) }}
            {{- end }}
            {{- range $v.vault.allow }}
              {{- $flags = append $flags (list "allow-vault" .) }}
            {{- end }}
            {{- range $flags }}
            {{- if last . }}
            {{- /* Kubernetes would expand $(NAME). */}}
            - {{ printf "--%s=%v" (first .) (last .) | replace "$" "$$" | quote }}
            {{- end }}
            {{- end }}
            {{- range $v.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            {{- with $v.oidc.secret }}
            - name: SLESS_OIDC_CLIENT_SECRET
              valueFrom: {secretKeyRef: {name: {{ quote . }}, key: clientSecret}}
            {{- end }}
            {{- with $v.storage.s3.roleARN }}
            - {name: AWS_ROLE_ARN, value: {{ quote . }}}
            - {name: AWS_WEB_IDENTITY_TOKEN_FILE, value: /var/run/secrets/s3/token}
            {{- end }}
            {{- with $v.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with $v.storage.s3.secret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: http, containerPort: 8750}
            - {name: console, containerPort: 8751}
            - {name: internal, containerPort: 8752}
            {{- if $v.functions.enabled }}
            - {name: functions, containerPort: 8753}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http{{ if $v.tls.secret }}, scheme: HTTPS{{ end }}}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 180
          livenessProbe:
            httpGet: {path: /healthz, port: http{{ if $v.tls.secret }}, scheme: HTTPS{{ end }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http{{ if $v.tls.secret }}, scheme: HTTPS{{ end }}}
            periodSeconds: 2
            timeoutSeconds: 5
          # Calls still arrive until every node has seen the pod leave its Services.
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          resources: {{- toYaml $v.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $v.storage.s3.roleARN }}
            - {name: s3-identity, mountPath: /var/run/secrets/s3, readOnly: true}
            {{- end }}
            {{- if $v.tls.secret }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
            {{- if $v.vault.credentialSecret }}
            - {name: vault-login, mountPath: /etc/vault/login, readOnly: true}
            {{- end }}
            {{- if $v.vault.caConfigMap }}
            - {name: vault-ca, mountPath: /etc/vault/ca, readOnly: true}
            {{- end }}
            {{- if $v.oidc.caConfigMap }}
            - {name: oidc-ca, mountPath: /etc/oidc/ca, readOnly: true}
            {{- end }}
            {{- if $v.indexes.caConfigMap }}
            - {name: index-ca, mountPath: /etc/indexes/ca, readOnly: true}
            {{- end }}
            {{- if not $v.storage.s3.url }}
            - {name: data, mountPath: /data}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if $v.storage.s3.roleARN }}
        - name: s3-identity
          projected:
            sources: [{serviceAccountToken: {path: token, audience: {{ quote $v.storage.s3.audience }}}}]
        {{- end }}
        {{- with $v.tls.secret }}
        - {name: tls, secret: {secretName: {{ quote . }}, defaultMode: 288}}
        {{- end }}
        {{- with $v.vault.credentialSecret }}
        - {name: vault-login, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- with $v.vault.caConfigMap }}
        - {name: vault-ca, configMap: {name: {{ quote . }}}}
        {{- end }}
        {{- with $v.oidc.caConfigMap }}
        - {name: oidc-ca, configMap: {name: {{ quote . }}}}
        {{- end }}
        {{- with $v.indexes.caConfigMap }}
        - {name: index-ca, configMap: {name: {{ quote . }}}}
        {{- end }}
        {{- if not $v.storage.s3.url }}
        - name: data
          persistentVolumeClaim: {claimName: {{ $v.storage.volume.existingClaim | default "sless" | quote }}}
        {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "sless.selector" . | nindent 14 }}
      nodeSelector: {{- merge (dict) $v.nodeSelector (dict "kubernetes.io/os" "linux" "kubernetes.io/arch" $v.image.architecture) | toYaml | nindent 8 }}
      {{- with $v.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- if or $v.tolerations (gt (int $v.replicas) 1) }}
      tolerations:
        {{- with $v.tolerations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- if gt (int $v.replicas) 1 }}
        # By default a replica would stay on a lost node for five minutes, in which the disruption budget holds up a drain of the other's.
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
        {{- end }}
      {{- end }}
