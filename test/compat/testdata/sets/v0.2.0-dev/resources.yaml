apiVersion: sless.internal/v1
kind: Profile
metadata:
  creationTimestamp: "2026-12-31T13:39:57Z"
  generation: 1
  name: batch
  uid: 52424ef1-f492-4bd1-9845-085b763a1775
spec:
  nodeSelector:
    pool: batch
status:
  conditions:
  - lastTransitionTime: "2026-12-31T13:39:57Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T13:39:57Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "False"
    type: Failed
  lastValid:
    nodeSelector:
      pool: batch
  observedGeneration: 1
  phase: Ready
---
apiVersion: sless.internal/v1
kind: Policy
metadata:
  creationTimestamp: "2026-12-31T13:39:57Z"
  generation: 1
  name: default
  namespace: default
  uid: c455d759-fbef-42db-9fd3-92e9ad4893fe
spec:
  allowHosts:
  - '*.corp.internal'
  allowNetwork:
  - 10.0.0.5:5432
  profiles:
  - batch
  quota:
    functions: 50
status:
  conditions:
  - lastTransitionTime: "2026-12-31T13:39:57Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T13:39:57Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "False"
    type: Failed
  lastValid:
    allowHosts:
    - '*.corp.internal'
    allowNetwork:
    - 10.0.0.5:5432
    profiles:
    - batch
    quota:
      functions: 50
  observedGeneration: 1
  phase: Ready
---
apiVersion: sless.internal/v1
kind: Binding
metadata:
  creationTimestamp: "2026-12-31T13:39:57Z"
  generation: 1
  name: developers
  uid: 00dac2ae-3a1b-4c2d-bc97-1de5766456aa
spec:
  audience: sless
  claims:
    groups: developers
  issuer: https://login.corp.invalid
  namespaces:
  - default
  role: deployer
status:
  conditions:
  - lastTransitionTime: "2026-12-31T13:39:57Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T13:39:57Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "False"
    type: Failed
  observedGeneration: 1
  phase: Ready
---
apiVersion: sless.internal/v1
kind: Secret
metadata:
  creationTimestamp: "2026-12-31T13:39:57Z"
  finalizers:
  - sless.internal/cleanup
  generation: 1
  name: database
  namespace: default
  uid: 0ccaee44-312d-49cb-bc25-71f950dc2c86
spec:
  storedID: 1-ckfx5nfgyqw2
status:
  activeID: 1-ckfx5nfgyqw2
  conditions:
  - lastTransitionTime: "2026-12-31T13:39:57Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T13:39:57Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "False"
    type: Failed
  keys:
  - password
  - token
  observedGeneration: 1
  phase: Ready
  version: 1
---
apiVersion: sless.internal/v1
kind: DNSServer
metadata:
  creationTimestamp: "2026-12-31T13:39:57Z"
  finalizers:
  - sless.internal/cleanup
  generation: 1
  name: main
  namespace: default
  uid: 5baac535-957c-4efa-8afa-d963e7828145
spec:
  serviceType: ClusterIP
status:
  address: 127.0.0.1:44969
  conditions:
  - lastTransitionTime: "2026-12-31T13:39:57Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T13:39:57Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "False"
    type: Failed
  observedGeneration: 1
  phase: Ready
---
apiVersion: sless.internal/v1
kind: DNSZone
metadata:
  creationTimestamp: "2026-12-31T13:39:57Z"
  finalizers:
  - sless.internal/cleanup
  generation: 1
  name: corp
  namespace: default
  uid: a8bd0ce3-b577-4148-b205-c7cf3b60792c
spec:
  domain: corp.internal
  server: main
  ttl: 60
status:
  conditions:
  - lastTransitionTime: "2026-12-31T13:39:57Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T13:39:57Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "False"
    type: Failed
  digest: 90270fded854c9de408351cd
  observedGeneration: 1
  phase: Ready
  records: 1
  serial: 1798724398
---
apiVersion: sless.internal/v1
kind: DNSRecord
metadata:
  creationTimestamp: "2026-12-31T13:39:57Z"
  finalizers:
  - sless.internal/cleanup
  generation: 1
  name: db
  namespace: default
  uid: c302c257-1610-40b8-bff7-a96710a8a79b
spec:
  host: db
  type: A
  values:
  - 10.0.0.5
  zone: corp
status:
  conditions:
  - lastTransitionTime: "2026-12-31T13:39:57Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T13:39:57Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "False"
    type: Failed
  fqdn: db.corp.internal
  observedGeneration: 1
  phase: Ready
---
apiVersion: sless.internal/v1
kind: Storage
metadata:
  creationTimestamp: "2026-12-31T13:39:57Z"
  finalizers:
  - sless.internal/cleanup
  generation: 1
  name: disk
  namespace: default
  uid: 7816e920-3ed1-4e68-a357-f7b54f421d3a
spec:
  sizeMB: 16
  type: volume
status:
  conditions:
  - lastTransitionTime: "2026-12-31T13:39:57Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T13:39:57Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "False"
    type: Failed
  grantedMB: 16
  observedGeneration: 1
  phase: Ready
---
apiVersion: sless.internal/v1
kind: Peer
metadata:
  annotations:
    sless.internal/approval: DhweF3hz1tufFedNcMbiT2gEL_jf8CCY2BaSMPjn2_M
  creationTimestamp: "2026-12-31T13:39:57Z"
  generation: 1
  name: lyon
  namespace: default
  uid: 32a63413-fcd5-44cd-a4de-eead618dc58f
spec:
  endpoint: https://sless.lyon.invalid
  secret: database
  timeoutSec: 300
status:
  conditions:
  - lastTransitionTime: "2026-12-31T13:39:57Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T13:39:57Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "False"
    type: Failed
  observedGeneration: 1
  phase: Ready
---
apiVersion: sless.internal/v1
kind: Workflow
metadata:
  creationTimestamp: "2026-12-31T13:39:58Z"
  generation: 1
  name: nightly
  namespace: default
  uid: bcaa9ba2-f9a2-4be8-b7ca-d8bb5f4973d0
spec:
  steps:
    ask:
      after:
      - each
      - skipped
      approval: {}
    each:
      call: shop
      forEach: '[1, 2]'
    last:
      after:
      - ask
      call: shop
    skipped:
      call: shop
      when: "false"
  timeoutSec: 86400
status:
  conditions:
  - lastTransitionTime: "2026-12-31T13:39:58Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T13:39:58Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "False"
    type: Failed
  observedGeneration: 1
  phase: Ready
  stepCount: 4
---
apiVersion: sless.internal/v1
kind: Workflow
metadata:
  creationTimestamp: "2026-12-31T13:39:58Z"
  generation: 1
  name: read
  namespace: default
  uid: 9883dfb6-8eb0-4950-827b-28847c52c097
spec:
  steps:
    default:
      env:
        READ: /in/copy
      function: api
      inputs:
      - key: copy
        path: /in/copy
    volume:
      env:
        READ: /data/file
      function: api
      volumes:
        /data: disk
  timeoutSec: 86400
status:
  conditions:
  - lastTransitionTime: "2026-12-31T13:39:58Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T13:39:58Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "False"
    type: Failed
  observedGeneration: 1
  phase: Ready
  stepCount: 2
---
apiVersion: sless.internal/v1
kind: Workflow
metadata:
  creationTimestamp: "2026-12-31T13:39:58Z"
  generation: 1
  name: write
  namespace: default
  uid: 17e1b307-dc0d-4763-a21e-7d9b0bc4f64a
spec:
  steps:
    write:
      env:
        WRITE: /data/file
      function: api
      outputs:
      - key: copy
        path: /data/file
      volumes:
        /data: disk
  timeoutSec: 86400
status:
  conditions:
  - lastTransitionTime: "2026-12-31T13:39:58Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T13:39:58Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "False"
    type: Failed
  observedGeneration: 1
  phase: Ready
  stepCount: 1
---
apiVersion: sless.internal/v1
kind: Function
metadata:
  creationTimestamp: "2026-12-31T13:39:57Z"
  finalizers:
  - sless.internal/cleanup
  generation: 1
  name: api
  namespace: default
  uid: 26bc5d5e-b705-4711-9843-485e28367844
spec:
  code: sha256:7eda3835ba459e3feb9e41f5dd170e35f82effd121ccc0040219327b7120d45f
  concurrency: 1
  entrypoint: handler.handle
  env:
    LEVEL: info
  handlerType: event
  idleTimeoutSec: 300
  maxInstances: 10
  memoryMB: 128
  minInstances: 0
  runtime: python3
  secretEnv:
    PASSWORD: database/password
  timeoutSec: 30
status:
  conditions:
  - lastTransitionTime: "2026-12-31T13:39:57Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T13:39:57Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "False"
    type: Failed
  imageRef: sha256:361069ea3c5c3c212286874a856fbe07a37d280119d1e4ccf56caa9e9c326597
  instances: 1
  observedGeneration: 1
  phase: Ready
  revision: 1
  serving:
    id: 7305e99529a3
    origin:
      tools: sha256:f528f817359f839a8ff64f87f2756c4a34ba18349ce0ad48d40d30fe22b36e0a
    secrets:
      database: 1-ckfx5nfgyqw2
    spec:
      code: sha256:7eda3835ba459e3feb9e41f5dd170e35f82effd121ccc0040219327b7120d45f
      concurrency: 1
      entrypoint: handler.handle
      env:
        LEVEL: info
      handlerType: event
      idleTimeoutSec: 300
      maxInstances: 10
      memoryMB: 128
      minInstances: 0
      runtime: python3
      secretEnv:
        PASSWORD: database/password
      timeoutSec: 30
  traffic:
  - percent: 100
    revision: 1
---
apiVersion: sless.internal/v1
kind: Function
metadata:
  creationTimestamp: "2026-12-31T13:39:58Z"
  finalizers:
  - sless.internal/cleanup
  generation: 3
  name: old-nodejs
  namespace: default
  uid: 9e63c362-68e9-4277-8768-c444e20b9451
spec:
  concurrency: 64
  entrypoint: handler.handle
  handlerType: event
  idleTimeoutSec: 300
  inline:
    handler.js: (
  maxInstances: 10
  memoryMB: 128
  minInstances: 0
  runtime: nodejs
  timeoutSec: 30
status:
  conditions:
  - lastTransitionTime: "2026-12-31T13:39:58Z"
    message: 'the handler did not load: the process ended (exit status 1)'
    observedGeneration: 3
    reason: LoadFailed
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-31T13:39:59Z"
    message: 'the handler did not load: the process ended (exit status 1)'
    observedGeneration: 3
    reason: LoadFailed
    status: "True"
    type: Failed
  - lastTransitionTime: "2026-12-31T13:39:59Z"
    message: 'the handler did not load: the process ended (exit status 1)'
    observedGeneration: 3
    reason: LoadFailed
    status: "True"
    type: Stalled
  failedAttempt:
    imageRef: sha256:f03e5cf3f3ec221488eda1fe958e954c3f260c8541c22935551510dc71c44dad
    origin:
      tools: sha256:1a2cc4f56425552923ec99e0ef717c022a4367d6f57dde912dfc12fae5be91d7
  imageRef: sha256:b604821a75cc0605ddc52434716754051d7b3cddd4a62791fca9c959529b95a7
  instances: 1
  message: "the handler did not load: the process ended (exit status 1)\n/var/task/handler.js:1\n(\n
    \n\nSyntaxError: Unexpected end of input"
  observedGeneration: 3
  phase: Failed
  revision: 2
  serving:
    id: 8a93de0b78f7
    origin:
      tools: sha256:1a2cc4f56425552923ec99e0ef717c022a4367d6f57dde912dfc12fae5be91d7
    spec:
      code: sha256:0cf7f336433d203bcccb95b2fd7b7c2e37653212f05e2cda0e8658bb86a0210b
      concurrency: 64
      entrypoint: handler.handle
      handlerType: event
      idleTimeoutSec: 300
      maxInstances: 10
      memoryMB: 128
      minInstances: 0
      runtime: nodejs
      timeoutSec: 30
  traffic:
  - percent: 100
    revision: 2
---
apiVersion: sless.internal/v1
kind: Function
metadata:
  creationTimestamp: "2026-12-31T13:39:58Z"
  finalizers:
  - sless.internal/cleanup
  generation: 3
  name: old-python3
  namespace: default
  uid: 7f3686c1-5734-43fb-8b74-44e9fab86d36
spec:
  concurrency: 1
  entrypoint: handler.handle
  handlerType: event
  idleTimeoutSec: 300
  inline:
    handler.py: (
  maxInstances: 10
  memoryMB: 128
  minInstances: 0
  runtime: python3
  timeoutSec: 30
status:
  conditions:
  - lastTransitionTime: "2026-12-31T13:39:58Z"
    message: 'the handler did not load: the process ended (exit status 1)'
    observedGeneration: 3
    reason: LoadFailed
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-31T13:39:58Z"
    message: 'the handler did not load: the process ended (exit status 1)'
    observedGeneration: 3
    reason: LoadFailed
    status: "True"
    type: Failed
  - lastTransitionTime: "2026-12-31T13:39:58Z"
    message: 'the handler did not load: the process ended (exit status 1)'
    observedGeneration: 3
    reason: LoadFailed
    status: "True"
    type: Stalled
  failedAttempt:
    imageRef: sha256:fcba94cd19d33b22f8dd683e2e7ab30b482d8444defd1605a0546fb4f780e78e
    origin:
      tools: sha256:f528f817359f839a8ff64f87f2756c4a34ba18349ce0ad48d40d30fe22b36e0a
  imageRef: sha256:af82f06a16846c791eb6bd801ae985602ddc8cef5c449fe14039bba8001c2618
  instances: 1
  message: |-
    the handler did not load: the process ended (exit status 1)
    File "/var/task/handler.py", line 1
        (
        ^
    SyntaxError: '(' was never closed
  observedGeneration: 3
  phase: Failed
  revision: 2
  serving:
    id: 5eb4a30920ff
    origin:
      tools: sha256:f528f817359f839a8ff64f87f2756c4a34ba18349ce0ad48d40d30fe22b36e0a
    spec:
      code: sha256:e4d37b70317cde6e40c318710188830dd690969e2530e286674db4d975b9c669
      concurrency: 1
      entrypoint: handler.handle
      handlerType: event
      idleTimeoutSec: 300
      maxInstances: 10
      memoryMB: 128
      minInstances: 0
      runtime: python3
      timeoutSec: 30
  traffic:
  - percent: 100
    revision: 2
---
apiVersion: sless.internal/v1
kind: Function
metadata:
  creationTimestamp: "2026-12-31T13:39:58Z"
  finalizers:
  - sless.internal/cleanup
  generation: 1
  name: shop
  namespace: default
  uid: ff1a7640-bf3b-4550-a655-1e2ee22dd676
spec:
  code: sha256:7eda3835ba459e3feb9e41f5dd170e35f82effd121ccc0040219327b7120d45f
  concurrency: 1
  entrypoint: handler.handle
  handlerType: event
  idleTimeoutSec: 300
  maxInstances: 10
  memoryMB: 128
  minInstances: 0
  permissions:
    invoke:
    - api
  rollout:
    stepSec: 60
    steps:
    - 10
    - 50
  runtime: python3
  timeoutSec: 30
status:
  conditions:
  - lastTransitionTime: "2026-12-31T13:39:58Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T13:39:58Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "False"
    type: Failed
  imageRef: sha256:361069ea3c5c3c212286874a856fbe07a37d280119d1e4ccf56caa9e9c326597
  instances: 2
  observedGeneration: 1
  phase: Ready
  revision: 1
  serving:
    id: 4a9d6cd7c1a9
    origin:
      tools: sha256:f528f817359f839a8ff64f87f2756c4a34ba18349ce0ad48d40d30fe22b36e0a
    spec:
      code: sha256:7eda3835ba459e3feb9e41f5dd170e35f82effd121ccc0040219327b7120d45f
      concurrency: 1
      entrypoint: handler.handle
      handlerType: event
      idleTimeoutSec: 300
      maxInstances: 10
      memoryMB: 128
      minInstances: 0
      permissions:
        invoke:
        - api
      rollout:
        stepSec: 60
        steps:
        - 10
        - 50
      runtime: python3
      timeoutSec: 30
  traffic:
  - percent: 100
    revision: 1
---
apiVersion: sless.internal/v1
kind: Trigger
metadata:
  creationTimestamp: "2026-12-31T13:39:58Z"
  generation: 1
  name: api
  namespace: default
  uid: 1edad34c-6e34-42a8-9cc4-8c61a2f56545
spec:
  auth: none
  enabled: true
  function: api
  type: http
status:
  active: true
  conditions:
  - lastTransitionTime: "2026-12-31T13:39:58Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T13:39:58Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "False"
    type: Failed
  observedGeneration: 1
  phase: Ready
  url: https://sless.corp.internal/fn/default/api
---
apiVersion: sless.internal/v1
kind: Trigger
metadata:
  annotations:
    sless.internal/approval: opVEQp2bqcLPyaRW4-ZI_byAHSgPzoiQMkaBhHuLirw
  creationTimestamp: "2026-12-31T13:39:58Z"
  generation: 1
  name: order
  namespace: default
  uid: 14071f41-62e6-48d2-a841-02c449d65887
spec:
  auth: none
  enabled: true
  function: shop
  host: shop.corp.internal
  methods:
  - GET
  path: /orders/{id}
  rateLimit:
    burst: 20
    perSec: 10
  type: http
status:
  active: true
  conditions:
  - lastTransitionTime: "2026-12-31T13:39:58Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T13:39:58Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "False"
    type: Failed
  grantedHost: shop.corp.internal
  grantedRoute: GET /orders/{}
  observedGeneration: 1
  phase: Ready
  url: https://shop.corp.internal/orders/{id}
---
apiVersion: sless.internal/v1
kind: Trigger
metadata:
  creationTimestamp: "2026-12-31T13:39:58Z"
  generation: 1
  name: orders
  namespace: default
  uid: f6c1e708-1df6-47b7-8c3f-4b1f6f20813b
spec:
  enabled: true
  function: api
  retries: 2
  subject: orders.created
  type: event
status:
  active: true
  conditions:
  - lastTransitionTime: "2026-12-31T13:39:58Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T13:39:58Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "False"
    type: Failed
  observedGeneration: 1
  phase: Ready
---
apiVersion: sless.internal/v1
kind: Trigger
metadata:
  creationTimestamp: "2026-12-31T13:39:58Z"
  generation: 1
  name: yearly
  namespace: default
  uid: 513e156b-bbdc-46c0-9bf7-51dbbcd83550
spec:
  enabled: true
  eventJSON: '{}'
  function: api
  overlap: skip
  retries: 2
  schedule: '@yearly'
  timeZone: UTC
  type: cron
status:
  active: true
  conditions:
  - lastTransitionTime: "2026-12-31T13:39:58Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T13:39:58Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "False"
    type: Failed
  nextTime: "2027-01-01T00:00:00Z"
  observedGeneration: 1
  phase: Ready
---
apiVersion: sless.internal/v1
kind: Source
metadata:
  annotations:
    sless.internal/approval: r6g2oPzLv4ov0iAY8VL_Ho4lkVI8ay6XK9TK17DX8Mc
  creationTimestamp: "2026-12-31T13:39:57Z"
  finalizers:
  - sless.internal/cleanup
  generation: 1
  name: orders
  namespace: default
  uid: 3b431c95-e089-4817-a173-ba5f1de8d7aa
spec:
  enabled: false
  endpoint: amqps://rabbit.corp.invalid/shop
  subject: orders.created
  topic: orders
  type: rabbitmq
status:
  conditions:
  - lastTransitionTime: "2026-12-31T13:39:57Z"
    message: disabled
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T13:39:57Z"
    message: disabled
    observedGeneration: 1
    reason: Ready
    status: "False"
    type: Failed
  message: disabled
  observedGeneration: 1
  phase: Ready
---
apiVersion: sless.internal/v1
kind: FunctionJob
metadata:
  creationTimestamp: "2026-12-31T13:39:57Z"
  finalizers:
  - sless.internal/cleanup
  generation: 1
  name: migrate
  namespace: default
  uid: 0dc64c8e-8595-4d66-9243-afbaf6debbd7
spec:
  code: sha256:7eda3835ba459e3feb9e41f5dd170e35f82effd121ccc0040219327b7120d45f
  entrypoint: handler.handle
  eventJSON: '{"word":"migrate"}'
  memoryMB: 128
  runID: 1
  runtime: python3
  timeoutSec: 30
status:
  build:
    origin:
      tools: sha256:f528f817359f839a8ff64f87f2756c4a34ba18349ce0ad48d40d30fe22b36e0a
    program: 2150570a787e421cc56017ee1578a588
  completionTime: "2026-12-31T13:39:58Z"
  conditions:
  - lastTransitionTime: "2026-12-31T13:39:58Z"
    message: ""
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T13:39:57Z"
    message: ""
    observedGeneration: 1
    reason: Succeeded
    status: "False"
    type: Failed
  imageRef: sha256:361069ea3c5c3c212286874a856fbe07a37d280119d1e4ccf56caa9e9c326597
  lastRunID: 1
  message: '"done"'
  observedGeneration: 1
  phase: Succeeded
  startTime: "2026-12-31T13:39:57Z"
---
apiVersion: sless.internal/v1
kind: WorkflowRun
metadata:
  creationTimestamp: "2026-12-31T13:39:59Z"
  finalizers:
  - sless.internal/cleanup
  generation: 1
  name: waiting
  namespace: default
  uid: 4122bd60-709f-4cc2-925d-1acd7770ac91
spec:
  runID: 1
  workflow: nightly
status:
  approvals:
  - ask
  conditions:
  - lastTransitionTime: "2026-12-31T13:39:59Z"
    message: step ask is waiting for an approval
    observedGeneration: 1
    reason: WaitingForApproval
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-31T13:39:59Z"
    message: step ask is waiting for an approval
    observedGeneration: 1
    reason: WaitingForApproval
    status: "False"
    type: Failed
  - lastTransitionTime: "2026-12-31T13:39:59Z"
    message: step ask is waiting for an approval
    observedGeneration: 1
    reason: WaitingForApproval
    status: "True"
    type: Reconciling
  lastRunID: 1
  message: step ask is waiting for an approval
  observedGeneration: 1
  phase: Running
  progress: 3/5
  startTime: "2026-12-31T13:39:59Z"
  steps:
    ask:
      attempts: 1
      message: waiting for an approval
      phase: Waiting
      reason: WaitingForApproval
      startTime: "2026-12-31T13:39:59Z"
    each:
      attempts: 1
      completionTime: "2026-12-31T13:39:59Z"
      phase: Succeeded
      startTime: "2026-12-31T13:39:59Z"
    each[0]:
      attempts: 1
      completionTime: "2026-12-31T13:39:59Z"
      phase: Succeeded
      startTime: "2026-12-31T13:39:59Z"
    each[1]:
      attempts: 1
      completionTime: "2026-12-31T13:39:59Z"
      phase: Succeeded
      startTime: "2026-12-31T13:39:59Z"
    last:
      phase: Pending
    skipped:
      completionTime: "2026-12-31T13:39:59Z"
      message: 'not run: its when is false'
      phase: Skipped
---
apiVersion: sless.internal/v1
kind: WorkflowRun
metadata:
  creationTimestamp: "2026-12-31T13:39:58Z"
  finalizers:
  - sless.internal/cleanup
  generation: 1
  name: write
  namespace: default
  uid: 56db8e27-c60a-4545-8612-ac0ade5c9bc7
spec:
  runID: 1
  workflow: write
status:
  completionTime: "2026-12-31T13:39:58Z"
  conditions:
  - lastTransitionTime: "2026-12-31T13:39:58Z"
    message: ""
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T13:39:58Z"
    message: ""
    observedGeneration: 1
    reason: Succeeded
    status: "False"
    type: Failed
  lastRunID: 1
  message: '{"write":"***"}'
  observedGeneration: 1
  phase: Succeeded
  progress: 1/1
  startTime: "2026-12-31T13:39:58Z"
  steps:
    write:
      attempts: 1
      completionTime: "2026-12-31T13:39:58Z"
      phase: Succeeded
      startTime: "2026-12-31T13:39:58Z"
