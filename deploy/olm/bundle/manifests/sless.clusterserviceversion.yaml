# Generated from deploy/helm/sless by make generate. Do not edit.
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  annotations:
    alm-examples: |-
      [
        {
          "apiVersion": "sless.internal/v1",
          "kind": "Function",
          "metadata": {
            "name": "hello"
          },
          "spec": {
            "entrypoint": "handler.handle",
            "inline": {
              "handler.py": "def handle(event):\n    return {\"message\": \"Hello!\"}\n"
            },
            "runtime": "python3"
          }
        },
        {
          "apiVersion": "sless.internal/v1",
          "kind": "Trigger",
          "metadata": {
            "name": "hello"
          },
          "spec": {
            "function": "hello",
            "type": "http"
          }
        },
        {
          "apiVersion": "sless.internal/v1",
          "kind": "FunctionJob",
          "metadata": {
            "name": "once"
          },
          "spec": {
            "entrypoint": "job.run",
            "inline": {
              "job.py": "def run(event):\n    return {\"done\": True}\n"
            },
            "runID": 1,
            "runtime": "python3"
          }
        },
        {
          "apiVersion": "sless.internal/v1",
          "kind": "Secret",
          "metadata": {
            "name": "database"
          },
          "spec": {
            "native": "database"
          }
        },
        {
          "apiVersion": "sless.internal/v1",
          "kind": "Storage",
          "metadata": {
            "name": "scratch"
          },
          "spec": {
            "sizeMB": 1024,
            "type": "volume"
          }
        },
        {
          "apiVersion": "sless.internal/v1",
          "kind": "Source",
          "metadata": {
            "name": "orders"
          },
          "spec": {
            "endpoint": "kafkas://kafka.corp.internal:9093",
            "secret": "kafka",
            "subject": "orders.placed",
            "topic": "orders",
            "type": "kafka"
          }
        },
        {
          "apiVersion": "sless.internal/v1",
          "kind": "Peer",
          "metadata": {
            "name": "lyon"
          },
          "spec": {
            "endpoint": "https://sless.lyon.corp.internal",
            "secret": "lyon-token"
          }
        },
        {
          "apiVersion": "sless.internal/v1",
          "kind": "Workflow",
          "metadata": {
            "name": "twice"
          },
          "spec": {
            "steps": {
              "first": {
                "function": "hello"
              },
              "second": {
                "after": [
                  "first"
                ],
                "function": "hello"
              }
            }
          }
        },
        {
          "apiVersion": "sless.internal/v1",
          "kind": "WorkflowRun",
          "metadata": {
            "name": "first"
          },
          "spec": {
            "workflow": "twice"
          }
        },
        {
          "apiVersion": "sless.internal/v1",
          "kind": "DNSServer",
          "metadata": {
            "name": "main"
          },
          "spec": {
            "serviceType": "ClusterIP"
          }
        },
        {
          "apiVersion": "sless.internal/v1",
          "kind": "DNSZone",
          "metadata": {
            "name": "corp"
          },
          "spec": {
            "domain": "corp.internal",
            "server": "main"
          }
        },
        {
          "apiVersion": "sless.internal/v1",
          "kind": "DNSRecord",
          "metadata": {
            "name": "db"
          },
          "spec": {
            "host": "db",
            "type": "A",
            "values": [
              "10.0.0.5"
            ],
            "zone": "corp"
          }
        },
        {
          "apiVersion": "sless.internal/v1",
          "kind": "Policy",
          "metadata": {
            "name": "shop"
          },
          "spec": {
            "allowNetwork": [
              "10.0.0.5:5432"
            ],
            "quota": {
              "functions": 50
            }
          }
        },
        {
          "apiVersion": "sless.internal/v1",
          "kind": "Binding",
          "metadata": {
            "name": "shop-developers"
          },
          "spec": {
            "audience": "sless",
            "claims": {
              "groups": "shop-developers"
            },
            "issuer": "https://login.corp.internal/realms/staff",
            "namespaces": [
              "shop"
            ],
            "role": "deployer"
          }
        },
        {
          "apiVersion": "sless.internal/v1",
          "kind": "Profile",
          "metadata": {
            "name": "gpu"
          },
          "spec": {
            "resources": {
              "nvidia.com/gpu": 1
            },
            "tolerations": [
              {
                "key": "nvidia.com/gpu",
                "operator": "Exists"
              }
            ]
          }
        }
      ]
    capabilities: Basic Install
    categories: Application Runtime
    description: Functions and jobs, managed with Terraform
    operatorframework.io/suggested-namespace: sless-system
  name: sless.v0.1.0
spec:
  customresourcedefinitions:
    owned:
    - description: Binding gives a role to the people or the CI jobs whose JWTs match
        it. It belongs to no namespace, and only an admin reads or writes it.
      displayName: Binding
      kind: Binding
      name: bindings.sless.internal
      version: v1
    - description: DNSRecord holds the values of one name and type in a DNSZone.
      displayName: DNSRecord
      kind: DNSRecord
      name: dnsrecords.sless.internal
      version: v1
    - description: DNSServer answers for its zones, and may forward other names.
      displayName: DNSServer
      kind: DNSServer
      name: dnsservers.sless.internal
      version: v1
    - description: DNSZone is a domain that a DNSServer answers for.
      displayName: DNSZone
      kind: DNSZone
      name: dnszones.sless.internal
      version: v1
    - description: FunctionJob is code that runs at most once for each runID.
      displayName: FunctionJob
      kind: FunctionJob
      name: functionjobs.sless.internal
      version: v1
    - description: Function is code that answers calls and scales with them, down
        to zero.
      displayName: Function
      kind: Function
      name: functions.sless.internal
      version: v1
    - description: Peer is another sless installation, on which steps can run.
      displayName: Peer
      kind: Peer
      name: peers.sless.internal
      version: v1
    - description: |-
        Policy is what one namespace may have and reach. It has the name of that namespace, and only an admin writes it.
        On Kubernetes it is cluster-scoped, so that no role in a namespace gives a right to it.
      displayName: Policy
      kind: Policy
      name: policies.sless.internal
      version: v1
    - description: Profile says on which nodes code runs, and what its pods get there.
        It belongs to no namespace, and only an admin writes it.
      displayName: Profile
      kind: Profile
      name: profiles.sless.internal
      version: v1
    - description: Secret is a set of values that workloads get as variables or files,
        and that nobody can read back.
      displayName: Secret
      kind: Secret
      name: secrets.sless.internal
      version: v1
    - description: Source reads messages from a broker, or watches a bucket, and publishes
        each as an event.
      displayName: Source
      kind: Source
      name: sources.sless.internal
      version: v1
    - description: Storage is where steps keep files.
      displayName: Storage
      kind: Storage
      name: storages.sless.internal
      version: v1
    - description: Trigger makes something call a function or start a workflow.
      displayName: Trigger
      kind: Trigger
      name: triggers.sless.internal
      version: v1
    - description: WorkflowRun runs a workflow once for each runID.
      displayName: WorkflowRun
      kind: WorkflowRun
      name: workflowruns.sless.internal
      version: v1
    - description: Workflow is a graph of steps. A WorkflowRun runs it.
      displayName: Workflow
      kind: Workflow
      name: workflows.sless.internal
      version: v1
  description: |
    sless runs Python, Node and Go functions behind URLs, scales them to zero and back, and runs one-time jobs.
    They are declared with Terraform, with the sless CLI or as custom resources.

    Before you subscribe, apply `deploy/olm/namespaces.yaml`, and make the Secrets `sless-registry-auth` and `sless-s3`
    in `sless-system`. Set `SLESS_REGISTRY`, `SLESS_BLOBS` and `SLESS_PUBLIC_URL` in the Subscription's `config.env`.

    The bundle installs neither NATS nor Argo. Schedules, events and async calls need a NATS with JetStream: set `SLESS_QUEUE`
    to its URL there too, and `SLESS_QUEUE_SECRET` to a Secret with its `token`. Workflows need Argo Workflows v4.
  displayName: sless
  icon:
  - base64data: PHN2ZyB4bWxucz0iaHR0cDovL3d3dy53My5vcmcvMjAwMC9zdmciIHZpZXdCb3g9IjAgMCA2NCA2NCI+CiAgPHJlY3Qgd2lkdGg9IjY0IiBoZWlnaHQ9IjY0IiByeD0iMTIiIGZpbGw9IiMxZjI5MzciLz4KICA8cGF0aCBkPSJNMjAgMTRoOGwxNiAzNk0zMSAyMyAxOSA1MCIgZmlsbD0ibm9uZSIgc3Ryb2tlPSIjZmZmIiBzdHJva2Utd2lkdGg9IjYiIHN0cm9rZS1saW5lY2FwPSJyb3VuZCIgc3Ryb2tlLWxpbmVqb2luPSJyb3VuZCIvPgo8L3N2Zz4K
    mediatype: image/svg+xml
  install:
    spec:
      clusterPermissions:
      - rules:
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
        serviceAccountName: sless
      deployments:
      - label:
          app.kubernetes.io/component: operator
          app.kubernetes.io/name: sless
          app.kubernetes.io/version: 0.1.0
        name: sless
        spec:
          replicas: 2
          selector:
            matchLabels:
              app.kubernetes.io/component: operator
              app.kubernetes.io/name: sless
          strategy:
            rollingUpdate:
              maxSurge: 100%
              maxUnavailable: 0
            type: RollingUpdate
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
                - --secret-refresh=30s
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
                envFrom:
                - secretRef:
                    name: sless-s3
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
              enableServiceLinks: false
              imagePullSecrets:
              - name: sless-registry-auth
              nodeSelector:
                kubernetes.io/arch: amd64
                kubernetes.io/os: linux
              securityContext:
                runAsNonRoot: true
                seccompProfile:
                  type: RuntimeDefault
              serviceAccountName: sless
              terminationGracePeriodSeconds: 75
              tolerations:
              - effect: NoExecute
                key: node.kubernetes.io/unreachable
                operator: Exists
                tolerationSeconds: 30
              - effect: NoExecute
                key: node.kubernetes.io/not-ready
                operator: Exists
                tolerationSeconds: 30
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
      permissions:
      - rules:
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
        serviceAccountName: sless
    strategy: deployment
  installModes:
  - supported: true
    type: OwnNamespace
  - supported: false
    type: SingleNamespace
  - supported: false
    type: MultiNamespace
  - supported: false
    type: AllNamespaces
  keywords:
  - serverless
  - functions
  - jobs
  - terraform
  maturity: alpha
  minKubeVersion: 1.30.0
  provider:
    name: sless
  version: 0.1.0
