# Generated from deploy/helm/sless by make generate. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  labels:
    pod-security.kubernetes.io/enforce: restricted
  name: sless-system
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/name: sless
    app.kubernetes.io/version: 0.1.0
    pod-security.kubernetes.io/enforce: baseline
  name: sless-system-builds
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/name: sless-queue
    app.kubernetes.io/part-of: sless
  name: sless-queue
  namespace: sless-system
spec:
  ingress:
  - from:
    - podSelector:
        matchLabels:
          app.kubernetes.io/component: operator
          app.kubernetes.io/name: sless
    ports:
    - port: client
  podSelector:
    matchLabels:
      app.kubernetes.io/name: sless-queue
      app.kubernetes.io/part-of: sless
  policyTypes:
  - Ingress
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/name: sless
    app.kubernetes.io/version: 0.1.0
  name: sless
  namespace: sless-system
---
apiVersion: v1
data:
  nats.conf: |-
    port: 4222
    authorization { token: $TOKEN }
    jetstream { store_dir: /data, sync_interval: always, max_memory_store: 64MB }
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/name: sless-queue
    app.kubernetes.io/part-of: sless
  name: sless-queue
  namespace: sless-system
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/name: sless
    app.kubernetes.io/version: 0.1.0
  name: sless
  namespace: sless-system
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: 10Gi
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/name: sless
    app.kubernetes.io/version: 0.1.0
  name: sless-native-secrets
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/name: sless
    app.kubernetes.io/version: 0.1.0
  name: sless
rules:
- apiGroups:
  - sless.internal
  resources:
  - bindings
  - bindings/status
  - bindings/finalizers
  - dnsrecords
  - dnsrecords/status
  - dnsrecords/finalizers
  - dnsservers
  - dnsservers/status
  - dnsservers/finalizers
  - dnszones
  - dnszones/status
  - dnszones/finalizers
  - functionjobs
  - functionjobs/status
  - functionjobs/finalizers
  - functions
  - functions/status
  - functions/finalizers
  - peers
  - peers/status
  - peers/finalizers
  - policies
  - policies/status
  - policies/finalizers
  - profiles
  - profiles/status
  - profiles/finalizers
  - secrets
  - secrets/status
  - secrets/finalizers
  - sources
  - sources/status
  - sources/finalizers
  - storages
  - storages/status
  - storages/finalizers
  - triggers
  - triggers/status
  - triggers/finalizers
  - workflowruns
  - workflowruns/status
  - workflowruns/finalizers
  - workflows
  - workflows/status
  - workflows/finalizers
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - pods
  - services
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - list
- apiGroups:
  - networking.k8s.io
  resources:
  - servicecidrs
  verbs:
  - list
- apiGroups:
  - discovery.k8s.io
  resourceNames:
  - kubernetes
  resources:
  - endpointslices
  verbs:
  - get
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - rolebindings
  verbs:
  - get
  - create
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - sless-native-secrets
  - sless-workloads
  resources:
  - clusterroles
  verbs:
  - bind
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/name: sless
    app.kubernetes.io/version: 0.1.0
  name: sless-workloads
rules:
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - ""
  resources:
  - services
  - secrets
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - networking.k8s.io
  resources:
  - networkpolicies
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
  - list
  - patch
  - delete
  - deletecollection
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - get
  - create
  - update
- apiGroups:
  - argoproj.io
  resources:
  - workflows
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
  - deletecollection
- apiGroups:
  - argoproj.io
  resources:
  - workflowtaskresults
  verbs:
  - create
  - patch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - roles
  verbs:
  - get
  - create
- apiGroups:
  - ""
  resources:
  - serviceaccounts
  verbs:
  - get
  - create
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  verbs:
  - get
  - create
  - delete
- apiGroups:
  - apps
  resources:
  - daemonsets
  verbs:
  - get
  - list
  - create
  - update
  - delete
- apiGroups:
  - ""
  resources:
  - configmaps
  - serviceaccounts
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - roles
  - rolebindings
  verbs:
  - get
  - create
  - update
  - delete
- apiGroups:
  - ""
  resources:
  - pods/log
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - events
  - resourcequotas
  - limitranges
  verbs:
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/name: sless
    app.kubernetes.io/version: 0.1.0
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  name: sless-view
rules:
- apiGroups:
  - sless.internal
  resources:
  - dnsrecords
  - dnsservers
  - dnszones
  - functionjobs
  - functions
  - peers
  - secrets
  - sources
  - storages
  - triggers
  - workflowruns
  - workflows
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sless.internal
  resources:
  - functions/log
  - functionjobs/log
  - workflowruns/log
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/name: sless
    app.kubernetes.io/version: 0.1.0
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
  name: sless-edit
rules:
- apiGroups:
  - sless.internal
  resources:
  - dnsrecords
  - dnsservers
  - dnszones
  - functionjobs
  - functions
  - peers
  - secrets
  - sources
  - storages
  - triggers
  - workflowruns
  - workflows
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/name: sless
    app.kubernetes.io/version: 0.1.0
  name: sless
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: sless
subjects:
- kind: ServiceAccount
  name: sless
  namespace: sless-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/name: sless
    app.kubernetes.io/version: 0.1.0
  name: sless
  namespace: sless-system
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - ""
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/name: sless
    app.kubernetes.io/version: 0.1.0
  name: sless-workloads
  namespace: sless-system-builds
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: sless-workloads
subjects:
- kind: ServiceAccount
  name: sless
  namespace: sless-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/name: sless
    app.kubernetes.io/version: 0.1.0
  name: sless
  namespace: sless-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: sless
subjects:
- kind: ServiceAccount
  name: sless
  namespace: sless-system
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/name: sless
    app.kubernetes.io/version: 0.1.0
  name: sless-console
  namespace: sless-system
spec:
  ports:
  - name: console
    port: 8751
    targetPort: console
  selector:
    app.kubernetes.io/component: operator
    app.kubernetes.io/name: sless
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: sless-queue
    app.kubernetes.io/part-of: sless
  name: sless-queue
  namespace: sless-system
spec:
  ports:
  - name: client
    port: 4222
    targetPort: client
  selector:
    app.kubernetes.io/name: sless-queue
    app.kubernetes.io/part-of: sless
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/name: sless
    app.kubernetes.io/version: 0.1.0
  name: sless
  namespace: sless-system
spec:
  ports:
  - name: http
    port: 8750
    targetPort: http
  selector:
    app.kubernetes.io/component: operator
    app.kubernetes.io/name: sless
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/name: sless
    app.kubernetes.io/version: 0.1.0
  name: sless-internal
  namespace: sless-system
spec:
  ports:
  - name: internal
    port: 8752
    targetPort: internal
  selector:
    app.kubernetes.io/component: operator
    app.kubernetes.io/name: sless
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/name: sless
    app.kubernetes.io/version: 0.1.0
  name: sless
  namespace: sless-system
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: operator
      app.kubernetes.io/name: sless
  strategy:
    type: Recreate
  template:
    metadata:
      labels:
        app.kubernetes.io/component: operator
        app.kubernetes.io/name: sless
        app.kubernetes.io/version: 0.1.0
    spec:
      containers:
      - args:
        - operator
        - --namespace=$(POD_NAMESPACE)
        - --listen=:8750
        - --internal-listen=:8752
        - --internal-url=https://sless-internal.$(POD_NAMESPACE).svc:8752
        - --service-account=sless
        - --workload-role=sless-workloads
        - --native-secret-role=sless-native-secrets
        - --build-namespace=sless-system-builds
        - --public-url=http://sless.sless-system.svc:8750
        - --registry=registry.example.com/functions
        - --blobs=/data/blobs
        - --secret-refresh=30s
        - --queue=nats://sless-queue.sless-system.svc:4222
        - --queue-secret=sless-queue
        - --console-listen=:8751
        - --log-format=text
        - --spares=4
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        image: registry.example.com/sless:0.1.0
        imagePullPolicy: IfNotPresent
        lifecycle:
          preStop:
            sleep:
              seconds: 5
        livenessProbe:
          failureThreshold: 6
          httpGet:
            path: /healthz
            port: http
          timeoutSeconds: 5
        name: operator
        ports:
        - containerPort: 8750
          name: http
        - containerPort: 8751
          name: console
        - containerPort: 8752
          name: internal
        readinessProbe:
          httpGet:
            path: /readyz
            port: http
          periodSeconds: 2
          timeoutSeconds: 5
        resources:
          limits:
            memory: 1Gi
          requests:
            cpu: 100m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 180
          httpGet:
            path: /healthz
            port: http
          periodSeconds: 1
          timeoutSeconds: 5
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /tmp
          name: tmp
        - mountPath: /data
          name: data
      enableServiceLinks: false
      imagePullSecrets:
      - name: sless-registry-auth
      nodeSelector:
        kubernetes.io/arch: amd64
        kubernetes.io/os: linux
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: sless
      terminationGracePeriodSeconds: 75
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: operator
            app.kubernetes.io/name: sless
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - emptyDir: {}
        name: tmp
      - name: data
        persistentVolumeClaim:
          claimName: sless
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  labels:
    app.kubernetes.io/name: sless-queue
    app.kubernetes.io/part-of: sless
  name: sless-queue
  namespace: sless-system
spec:
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: sless-queue
      app.kubernetes.io/part-of: sless
  serviceName: sless-queue
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sless-queue
        app.kubernetes.io/part-of: sless
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - --config
        - /etc/nats/nats.conf
        env:
        - name: TOKEN
          valueFrom:
            secretKeyRef:
              key: token
              name: sless-queue
        image: docker.io/library/nats:2.15.3
        livenessProbe:
          failureThreshold: 6
          tcpSocket:
            port: client
          timeoutSeconds: 5
        name: nats
        ports:
        - containerPort: 4222
          name: client
        resources:
          limits:
            memory: 1Gi
          requests:
            cpu: 50m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 600
          periodSeconds: 1
          tcpSocket:
            port: client
          timeoutSeconds: 5
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /etc/nats
          name: config
        - mountPath: /data
          name: data
      enableServiceLinks: false
      imagePullSecrets:
      - name: sless-registry-auth
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      volumes:
      - configMap:
          name: sless-queue
        name: config
  volumeClaimTemplates:
  - metadata:
      name: data
    spec:
      accessModes:
      - ReadWriteOnce
      resources:
        requests:
          storage: 10Gi
