export SLESS_TOOLS ?= $(HOME)/.cache/sless/tools
# Every target but test compiles in one way, so that Go's cache serves them all.
export GOFLAGS += -trimpath
export CGO_ENABLED = 0
# golangci-lint's cache holds absolute paths, so one that checkouts share reports another's files and misses their exceptions.
export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache
# The compiler and the linter spend a fifth of their time collecting garbage, unless they may use more memory.
ROOMY = GOGC=400 GOMEMLIMIT=4GiB
TOOLS := $(SLESS_TOOLS)/bin
PYTHON := internal/exec/shims/python internal/exec/buildplan/pyinstall examples
CLUSTER_PACKAGES = ./test/e2e $(addprefix ./,$(sort $(dir $(shell grep -rlE '^//go:build (.* )?cluster' --include '*_test.go' internal test/cluster))))
SHORT_TESTS = Operator ClusterAccepts Kubectl NotForSless AWorkloadIs KubernetesKnows RegistryCredential Replica TheLeader \
	PostgresExample UpdatesUnderLoad HangUp RESTAJobRunsOnce SecretsArrive DigGets IdentityEnds EngineSuite ArgoRunsAStep AnAdminsQuota ASpareServes

NODES ?= 1

# on-cluster runs a command inside a test cluster, and then removes the cluster.
define on-cluster
go mod download
bin/cluster up -nodes $(NODES)
trap 'bin/cluster down' EXIT; trap 'exit 1' INT TERM; bin/cluster deploy && bin/cluster run $(1) || { bin/cluster logs; exit 1; }
endef

.PHONY: chaos soak fuzz test-limits bench bench-deploy bench-dns build fixtures test-unit test test-cluster test-cluster-short lint generate check-generated tools

## build: the two binaries, in bin/
build:
	go build -o bin/ ./cmd/...

## test-unit: the tests that need Go alone
test-unit:
	go test -vet=off -ldflags=-s ./api/... ./client/... ./internal/... ./test/imports

## test: every test that runs on one machine, with the race detector
test: export CGO_ENABLED = 1
test: tools
	$(ROOMY) go build -race -ldflags=-s -o bin/race/ ./cmd/sless
	CGO_ENABLED=0 go build -ldflags=-s -o bin/race/ ./cmd/terraform-provider-sless # which each command of Terraform starts several times
	$(ROOMY) go build -race ./...
	SLESS_TEST_BIN=$(CURDIR)/bin/race go test -race -tags integration -vet=off -parallel 4 -timeout 60m ./...

## test-cluster: the end-to-end suite and the cluster's own tests, on a real Kubernetes (needs root); NODES=3 adds those of several nodes
test-cluster: tools
	scripts/cluster-tools
	[ -n "$$SLESS_CLUSTER_SHORT" ] || go -C test/olm test -count 1 .
	go build -o bin/ ./tools/cluster
	$(call on-cluster,go test -tags 'cluster $(if $(filter-out 1,$(NODES)),nodes)' -vet=off -count 1 -p 1 -parallel 4 -timeout 60m -run '$(RUN)' $(CLUSTER_PACKAGES))

## test-cluster-short: the part of that which CI has time for, without kaniko and OLM's validators
test-cluster-short:
	SLESS_CLUSTER_SHORT=1 $(MAKE) test-cluster RUN='$(subst $() ,|,$(SHORT_TESTS))'

## package: the deb and the rpm for this machine's architecture, in dist/
.PHONY: package release test-package
package:
	TARGETS=linux_$$(go env GOHOSTARCH) scripts/release packages

## release: the archives, the packages and the provider's zips for every platform, in dist/
release:
	scripts/release

## test-package: a release for this machine, installed and used on a throwaway copy of it (needs root)
test-package: tools
	bash -ec 'source scripts/install.sh; need_debian lintian rpm systemd curl'
	rm -rf bin/release
	VERSION=99.0.0 TARGETS=linux_$$(go env GOHOSTARCH) DIST=bin/release scripts/release
	go test -tags packages -count 1 -timeout 30m -exec $(CURDIR)/test/packages/throwaway ./test/packages

## test-vm: the deb under systemd in an emulated machine, with CUTS power cuts (needs root); EARLIER names a deb to upgrade from
.PHONY: test-vm
CUTS ?= 20
IN_VM = SLESS_TEST_TIMEOUT=$${SLESS_TEST_TIMEOUT:-5m} go test -tags vm -count 1 -v -timeout 0 -exec 'unshare --net'
test-vm:
	scripts/vm-tools
	VERSION=99.0.0 TARGETS=linux_amd64 DIST=bin/vm scripts/release packages
	go test -c -tags integration -ldflags=-s -o bin/vm/ ./internal/exec/sandbox ./internal/machine/procdriver
	$(IN_VM) ./test/vm -earlier '$(abspath $(EARLIER))'
	$(IN_VM) -run PowerCut ./test/chaos -cuts $(CUTS) -seed $(SEED)

## bench: sless beside its peers, on one machine and then on the test cluster (needs root); prints one table. EARLIER names an older checkout
BENCH = go test -tags bench -count 1 -v -timeout 60m ./bench/speed -table $(CURDIR)/bin/bench.md
bench: tools
	scripts/bench-tools
	scripts/cluster-tools --optimised
	go build -o bin/ ./tools/cluster
	rm -f bin/bench.md
	$(if $(EARLIER),go build -C '$(EARLIER)' -o $(CURDIR)/bin/earlier/ ./cmd/sless)
	$(BENCH) -skip 'Kubernetes|Offline$(if $(EARLIER),,|BesideEarlier)' -earlier $(CURDIR)/bin/earlier/sless -earlier-source '$(abspath $(EARLIER))'
	$(BENCH) -exec $(CURDIR)/bench/speed/offline -run Offline
	$(call on-cluster,$(BENCH) -run Kubernetes)
	@cat bin/bench.md

## test-limits: each limit at its full size with the server under a cap on memory, and slow clients in real time
test-limits: tools
	SLESS_TEST_FULL_SIZE=1 go test -tags limits -count 1 -v -timeout 30m -run TestLimits ./test/machine

## test-console: the console in Chromium with lost replies, restarts and other faults, which CI has no time for
.PHONY: test-console
test-console: tools
	go test -tags console -count 1 -timeout 30m -run TestConsole ./test/machine

## test-toolchains: builds with the newest Go and npm
.PHONY: test-toolchains
test-toolchains:
	scripts/new-toolchains
	go test -tags toolchains -count 1 -run TestNewToolchain ./test/machine

## chaos: a mixed load under faults, until the server has been killed KILLS times; SEED repeats a run
KILLS ?= 200
SEED ?= 0
chaos: tools build # first, since the test has no network to fetch modules
	go test -count 1 -v -timeout 0 -run TestChaos ./test/chaos -kills $(KILLS) -seed $(SEED)

## chaos-cluster: that load on three nodes of Kubernetes, through ROUNDS rounds of a cluster's faults (needs root)
.PHONY: chaos-cluster
ROUNDS ?= 30
chaos-cluster: NODES = 3
chaos-cluster: tools
	scripts/cluster-tools
	go build -o bin/ ./tools/cluster
	$(call on-cluster,go test -tags nodes -vet=off -count 1 -v -timeout 0 -run TestClusterChaos ./test/chaos -rounds $(ROUNDS) -seed $(SEED))

## test-sources: 10,000 messages through each broker, while it and the server are killed; KAFKA names a real Kafka
.PHONY: test-sources
test-sources: tools
	go test -count 1 -v -parallel 5 -timeout 60m ./test/sources -messages 10000 -kills 18 -seed $(SEED) \
		-kafka '$(KAFKA)' -kafka-restart '$(KAFKA_RESTART)'

## soak: ten minutes of that load without faults, in which the server must not grow
soak: tools build
	go test -tags bench -count 1 -v -timeout 30m -run TestSoak ./test/chaos -seed $(SEED)

## fuzz: each fuzz test whose name matches FUZZ, for FUZZTIME
fuzz:
	scripts/fuzz '$(or $(FUZZTIME),30s)' '$(FUZZ)'

## bench-dns: changes of a DNS record under load, and imports; inside `bin/cluster run` it measures Kubernetes
bench-dns: tools
	go test -tags bench -count 1 -v -timeout 60m ./bench/dns

## bench-deploy: the time from a code edit to Ready, and of a first Go build; inside `bin/cluster run` it measures Kubernetes
bench-deploy: tools
	go test -tags bench -count 1 -v ./bench/deploy

## lint: the linters and the type checkers
lint: tools
	$(ROOMY) $(TOOLS)/golangci-lint run --build-tags integration,limits,cluster,nodes,fixtures,bench,packages,toolchains,vm,console
	GOOS=darwin go vet ./internal/exec/sandbox
	$(TOOLS)/ruff check
	$(TOOLS)/ruff format --check
	$(TOOLS)/mypy $(PYTHON)
	$(TOOLS)/biome ci
	$(SLESS_TOOLS)/npm/node_modules/.bin/tsc --typeRoots $(SLESS_TOOLS)/npm/node_modules/@types
	$(TOOLS)/tofu fmt -check -recursive examples

## generate: deep copies, field docs, the reference pages, and what is new in api/surface
generate: tools
	$(ROOMY) PATH="$$PATH:$(TOOLS)" go generate ./...

## fixtures: a new set of what later versions must open, as in make fixtures SET=v1.2.0
fixtures: tools
	SLESS_FIXTURE_SET=$(SET) go test -tags fixtures -count 1 -run TestWriteASet ./test/compat

## check-generated: fail if a generated file or go.mod is stale
check-generated: generate
	go mod tidy -diff
	@test -z "$$(git status --porcelain)" || { git status --short; echo "run make generate, and commit what it changes"; exit 1; }

tools:
	$(ROOMY) scripts/tools
