image:
  # Required: where `go run ./tools/image` pushed the operator's image.
  repository: ""
  # Defaults to the chart's appVersion. A digest wins over a tag.
  tag: ""
  digest: ""
  # That of the image. The operator and all code run only on nodes that have it.
  architecture: amd64
  pullPolicy: IfNotPresent
  pullSecrets: [sless-registry-auth]

registry:
  # Required: HOST/PREFIX. A namespace's images go to HOST/PREFIX/<namespace>.
  prefix: ""
  # Allow a registry without TLS.
  insecure: false
  # Push code to Docker Hub, Quay, GHCR and the like even if anyone can read the repository.
  public: false

# The base of every trigger's URL. Defaults to the Ingress's host, or else to the Service's name in the cluster.
publicURL: ""
# With a domain such as apps.example.com, each namespace's pages have the origin NAMESPACE.apps.example.com in browsers.
# The Ingress gets the host *.apps.example.com, which needs a DNS record and a place in its certificate.
namespaceDomain: ""
# The namespace whose pages have the origin of publicURL. Defaults to the first that needs it.
originNamespace: ""

# More than one needs storage.s3.
replicas: 1

# For how many kinds of namespace, runtime and size a pod is kept started, ahead of a first call or a job. 0 keeps none.
spares: 4

# Where code, logs and large results are kept: in S3 if s3.url is set, and else on a volume.
storage:
  s3:
    # s3://BUCKET/PREFIX, with ?endpoint=URL for a service other than AWS.
    url: ""
    # A Secret with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
    secret: ""
    # Instead of a Secret: a role that trusts the operator's service account, and the audience that it expects.
    # With EKS Pod Identity, set neither.
    roleARN: ""
    audience: sts.amazonaws.com
  volume:
    size: 10Gi
    storageClass: ""
    # An existing PersistentVolumeClaim to use instead of a new one.
    existingClaim: ""

# The NATS that stores async calls, events and schedules. The chart installs one unless url is set.
queue:
  # nats://HOST:4222 of a NATS with JetStream, or several with commas between them.
  url: ""
  # For url, a Secret with the keys token, or user and password, or creds; and for TLS ca.crt, tls.crt and tls.key.
  secret: ""
  # For url, how many servers of a NATS cluster hold each stream.
  replicas: 1
  image: docker.io/library/nats:2.15.3
  volume:
    size: 10Gi
    storageClass: ""
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 1Gi}

# Runtime (python3.13, nodejs22, go1.26, provided, ...) to image, and go-run for the image that compiled Go runs on.
# If any is set, only the runtimes that are named here are available.
baseImages: {}
# The image that builds a Dockerfile.
kanikoImage: ""
# The image of CoreDNS that DNS servers run.
dnsImage: ""

# Where builds get dependencies. An empty value leaves the tool's default.
indexes:
  pip: ""
  npm: ""
  goProxy: ""
  goSumDB: ""
  # A ConfigMap whose key "ca.crt" has the authorities of the indexes that have a password.
  caConfigMap: ""
# Further variables for builds, such as HTTPS_PROXY.
buildEnv: {}
# Defaults to the release's namespace with -builds added. The chart makes it.
buildNamespace: ""

# NAMESPACE=PATTERN: the hosts that a namespace's deployers may give to triggers.
allowHosts: []
# NAMESPACE=NodePort or NAMESPACE=LoadBalancer: the Service types that they may give to DNS servers.
allowDNS: []
# NAMESPACE=PATTERN: the endpoints that they may give to storages, peers and sources.
allowEndpoints: []
# NAMESPACE=DESTINATION: an address or a CIDR, with an optional port, that a namespace's code may or may not reach.
allowNetwork: []
denyNetwork: []
# The CIDRs of the cluster's pods, which are closed to code. Needed only if pods' addresses are not from their nodes' podCIDRs.
clusterNetworks: []

# The Vault that secrets may come from.
vault:
  address: ""
  namespace: ""
  # kubernetes, approle or token; and the method's mount path, if it differs from its name.
  auth: kubernetes
  authMount: ""
  # The name of a role for kubernetes, or an AppRole's role id.
  role: sless
  # For approle and token: a Secret whose key "credential" is the secret id or the token.
  credentialSecret: ""
  # A ConfigMap whose key "ca.crt" has the certificates that Vault's is signed by.
  caConfigMap: ""
  # NAMESPACE=MOUNT/PATH: what each namespace may read, such as "*=secret/sless/{namespace}".
  allow: []
# How often Vault and native Secrets are read again.
secretRefresh: 30s

tls:
  # A Secret of the type kubernetes.io/tls. With it the operator itself serves TLS, and follows the Secret's renewals.
  secret: ""
# The addresses or networks of proxies in front, such as an Ingress controller, whose X-Forwarded headers are trusted.
trustedProxies: []

service:
  type: ClusterIP
  port: 8750
  nodePort: null
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  # The hosts of triggers, such as "*.shop.example.com".
  extraHosts: []
  # A Secret with a certificate for all these hosts.
  tlsSecret: ""
  annotations: {}

# A Service named sless-functions, which serves triggers' URLs and nothing else. With it, the Ingress leads there and not to the API.
functions:
  enabled: false
  service:
    type: ClusterIP
    port: 8753
    nodePort: null
    annotations: {}

# Where outside systems reach the API, and so the issuer of workloads' JWTs.
# Defaults to publicURL or, with functions.enabled, to the Service's name in the cluster.
apiURL: ""

# The OpenID Connect provider with which people sign in.
oidc:
  issuer: ""
  clientID: ""
  # For a confidential client, a Secret whose key "clientSecret" is its secret.
  secret: ""
  # The scopes to ask for besides openid. Defaults to profile and email.
  scopes: []
  # A ConfigMap whose key "ca.crt" has further authorities for the certificates of all issuers.
  caConfigMap: ""

# The web console. Without an Ingress or another type of Service, reach it with kubectl port-forward.
console:
  enabled: true
  service:
    type: ClusterIP
    port: 8751
    nodePort: null
    annotations: {}
  ingress:
    # The console's own host, which must serve no function. If it is empty, there is no Ingress.
    host: ""
    className: ""
    tlsSecret: ""
    annotations: {}

# The operator's own log: text or json.
logFormat: text
# The URL of a collector that takes traces by OTLP over HTTP, such as http://otel-collector.monitoring:4318.
otlpEndpoint: ""

# Workflows run on Argo Workflows v4.
argo:
  # Install its controller. Otherwise the cluster needs one that watches all namespaces.
  install: false
  # With install: set to false if the cluster has Argo's custom resource definitions.
  installCRDs: true
  controllerImage: quay.io/argoproj/workflow-controller:v4.0.8
  executorImage: quay.io/argoproj/argoexec:v4.0.8
  # The instance ID of the controller. With install, it defaults to sless.
  instanceID: ""
  # For Admiralty: the URL at which pods in other clusters reach this cluster's API server.
  apiServer: ""
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}

# The PersistentVolumeClaims of storages of the type volume.
volumes:
  # Defaults to the cluster's.
  storageClass: ""
  # Request them as ReadWriteMany, so that steps on several nodes can mount one at the same time.
  shared: false

# Let Kubernetes's roles view and edit read and write the objects of sless. Whoever may write them can run code.
aggregateRoles: true

# Set to false if the custom resource definitions are applied in another way.
installCRDs: true

resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}
# How long a stopping replica may take to finish its calls: more than twice --drain-timeout.
terminationGracePeriodSeconds: 75
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}

# Further flags of `sless operator`, and further variables in the form of a container's env.
extraArgs: []
extraEnv: []
