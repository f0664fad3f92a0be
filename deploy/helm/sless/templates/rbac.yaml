apiVersion: v1
kind: ServiceAccount
metadata:
  name: sless
  namespace: {{ .Release.Namespace }}
  labels: {{- include "sless.labels" . | nindent 4 }}
---
# Across the cluster the operator owns its kinds and watches workloads. It reads no Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sless
  labels: {{- include "sless.labels" . | nindent 4 }}
rules:
  - apiGroups: [sless.internal]
    resources:
      {{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
      {{- $plural := ($.Files.Get $path | fromYaml).spec.names.plural }}
      - {{ $plural }}
      - {{ $plural }}/status
      - {{ $plural }}/finalizers
      {{- end }}
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods, services]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # NetworkPolicies close the cluster's own addresses to code.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [servicecidrs]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    resourceNames: [kubernetes]
    verbs: [get]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [get, create]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [sless-native-secrets, sless-workloads]
    verbs: [bind]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sless
  labels: {{- include "sless.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sless}
subjects:
  - {kind: ServiceAccount, name: sless, namespace: {{ .Release.Namespace | quote }}}
---
# The operator binds this role to itself in each namespace that it makes for workloads.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sless-workloads
  labels: {{- include "sless.labels" . | nindent 4 }}
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [""]
    resources: [services, secrets]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  # A spare is claimed by a change of its labels.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, patch, delete, deletecollection]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, create, update]
  - apiGroups: [argoproj.io]
    resources: [workflows]
    verbs: [get, list, watch, create, patch, delete, deletecollection]
  # The operator grants this right to the steps' service account, so it must have the right itself.
  - apiGroups: [argoproj.io]
    resources: [workflowtaskresults]
    verbs: [create, patch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, create, delete]
  # DNS servers are DaemonSets, whose account may read the ConfigMaps with their zones.
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [get, list, create, update, delete]
  - apiGroups: [""]
    resources: [configmaps, serviceaccounts]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, create, update, delete]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [events, resourcequotas, limitranges]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sless
  namespace: {{ .Release.Namespace }}
  labels: {{- include "sless.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sless
  namespace: {{ .Release.Namespace }}
  labels: {{- include "sless.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sless}
subjects:
  - {kind: ServiceAccount, name: sless, namespace: {{ .Release.Namespace | quote }}}
