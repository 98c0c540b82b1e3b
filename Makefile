VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= dist
IMAGE ?= catalogsync:latest
BUILDER ?= $(shell command -v docker || command -v podman || command -v buildah)
TOOLS ?= $(CURDIR)/bin/tools
TESTFLAGS ?=
FUZZFLAGS ?= -fuzztime 3m -fuzzminimizetime 100x

BUILD = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X catalogsync/internal/version.version=$(VERSION)'
# -trimpath is fixed because changing it through GOFLAGS would compile all of OLM again. The only C is SQLite, whose speed no test needs.
BUILD_TOOL = cd test/tools && CGO_ENABLED=1 CGO_CFLAGS=-O0 go build -ldflags '-s -w' -trimpath=false -tags containers_image_openpgp,json1 -o $(TOOLS)/
OLM = github.com/operator-framework/operator-lifecycle-manager
FIRST_RELEASE = 7cdcbbf
# `make lint` runs go vet, which would otherwise go over every dependency again for each set of flags.
GO_TEST = PATH="$(TOOLS):$$PATH" test/loopback go test -vet=off
TEST_BINARY = $(CURDIR)/bin/test/catalogsync
# Go's cache of results does not see that the binary has changed. Most tests wait for a daemon, so more of them can run than there are cores.
SUITES_TEST = CATALOGSYNC_BINARY=$(TEST_BINARY) $(GO_TEST) -count 1 -parallel 4 -timeout 25m
LONG_SUITES = airgap|bench|edges|observe|parity|promotion|property|resolver|signatures|soak
# These mostly compute, which takes five times as long under the race detector. The other suites run the same daemon.
NO_RACE = internal/(compile|graph|history|manifest|review)|test/(bench|changes|compat|docs|edges|fbc|layers|observe|ocmirror|parity|property|resolver|rules)
# The binary goes into an image that has no C library.
NODE_TEST = PATH="$(TOOLS):$$PATH" CGO_ENABLED=0 test/node/isolate go test -vet=off -count 1 -timeout 45m -v

.PHONY: build demo modules crds test-binary test test-race test-all e2e e2e-node e2e-node-short install-corpus parity doctor-parity soak fuzz bench lint tools node-tools dist image clean

build:
	$(BUILD) -o bin/catalogsync ./cmd/catalogsync

demo: build
	bin/catalogsync demo

# Tests run with no network, so their modules come first.
modules:
	go list -deps -test -tags e2e,long,node ./... >/dev/null

# The suites share one binary, which has the race detector if they do.
test-binary: modules
	go build $(filter -race,$(TESTFLAGS)) -o $(TEST_BINARY) ./cmd/catalogsync

test: test-binary
	$(SUITES_TEST) -short $(TESTFLAGS) $$(go list ./... | grep -vE '/test/($(LONG_SUITES))$$')

test-race: override TESTFLAGS += -race
test-race: export CGO_ENABLED = 1
test-race: test-binary
	$(SUITES_TEST) -short $(TESTFLAGS) $$(go list ./... | grep -vE '/($(NO_RACE))$$')

test-all: test-binary
	$(SUITES_TEST) $(TESTFLAGS) ./...

# The tests take the CRDs of OpenShift and of OLM v1 from these modules.
crds:
	cd test/tools && go mod download github.com/openshift/api
	cd test/tools/catalogd && go mod download github.com/operator-framework/operator-controller

e2e: modules tools crds
	$(GO_TEST) -count 1 -timeout 45m -tags e2e $(TESTFLAGS) ./test/e2e/...

e2e-node: modules node-tools
	$(NODE_TEST) -tags node,long $(TESTFLAGS) ./test/node

e2e-node-short: modules tools $(TOOLS)/cpb
	$(NODE_TEST) -tags node $(TESTFLAGS) ./test/node

install-corpus: modules tools
	$(GO_TEST) -count 1 -timeout 2h -tags e2e,long -v -run TestInstallCorpus ./test/e2e/...

parity: modules tools
	CATALOGSYNC_PARITY=full $(GO_TEST) -count 1 -timeout 2h -v ./test/parity

doctor-parity: modules tools $(TOOLS)/olmv1-catalogd $(TOOLS)/olmv1-operator-controller
	$(GO_TEST) -count 1 -timeout 30m -tags e2e,long -v -run TestDoctor ./test/e2e

soak: modules
	$(GO_TEST) -count 1 -timeout 30m -run 'TestOutputs|TestNoStore' ./test/property -seeds 200
	$(GO_TEST) -count 1 -timeout 30m -run TestAPlanIs ./test/changes -seeds 100
	CATALOGSYNC_SOAK=full $(GO_TEST) -count 1 -timeout 1h -run 'HoldsKeepTheirRules|RealCatalog|RealIndex' ./test/holds -seeds 100
	$(GO_TEST) -count 1 -timeout 30m -run 'RandomRules|Repair' ./test/resolver -curations 30000
	CATALOGSYNC_SOAK=full $(GO_TEST) -count 1 -timeout 1h -v ./test/edges -rounds 20
	CATALOGSYNC_SOAK=full $(GO_TEST) -count 1 -timeout 2h -v ./test/soak
	CATALOGSYNC_SOAK=full $(GO_TEST) -count 1 -timeout 1h -v -run RealPackages ./test/observe
	CATALOGSYNC_SOAK=full $(GO_TEST) -count 1 -timeout 1h -run 'NoCatalogIsEverAhead|AThousandCopies' ./test/mirror
	CATALOGSYNC_SOAK=full $(GO_TEST) -count 1 -timeout 2h -v -run ReadBack ./test/fbc
	CATALOGSYNC_SOAK=full $(GO_TEST) -count 1 -timeout 1h -v -run RealUpgrades ./internal/review
	CATALOGSYNC_SOAK=full $(GO_TEST) -count 1 -timeout 1h -v -run 'Quick|Memo' ./internal/compile/... ./internal/manifest/...
	CATALOGSYNC_SOAK=full $(GO_TEST) -count 1 -v -run TestMemoryFollowsTheBytesInFlight ./test/sources

fuzz:
	go test -run '^$$' -fuzz FuzzUnpack $(FUZZFLAGS) ./internal/archive
	go test -run '^$$' -fuzz FuzzCompile $(FUZZFLAGS) ./catalog
	go test -run '^$$' -fuzz FuzzQuickParse $(FUZZFLAGS) ./internal/manifest
	go test -run '^$$' -fuzz FuzzSplit $(FUZZFLAGS) ./internal/fbc
	go test -run '^$$' -fuzz FuzzParseNames $(FUZZFLAGS) ./config
	go test -run '^$$' -fuzz FuzzList $(FUZZFLAGS) ./appregistry

# The linker leaves its output in the page cache in such large pieces that 7 MiB more of it count as resident.
# A pod runs a file that was unpacked from an image, so the benchmark runs a copy.
bench: build modules tools
	install bin/catalogsync bin/catalogsync-bench
	CATALOGSYNC_BINARY=$(CURDIR)/bin/catalogsync-bench $(GO_TEST) -timeout 2h -run '^$$' -bench . -benchtime 1x ./test/bench $(TESTFLAGS)

# The linter's cache names files by their full paths, so one that is shared would report on other checkouts.
lint:
	! gofmt -l . | grep .
	go vet -tags e2e,long,node ./...
	GOLANGCI_LINT_CACHE=$(CURDIR)/bin/lint-cache golangci-lint run

tools: $(TOOLS)/opm $(TOOLS)/olm-resolve

# opm and OLM's two operators, from a module of their own so that ours stays small.
$(TOOLS)/opm:
	$(BUILD_TOOL) $(OLM)/cmd/catalog $(OLM)/cmd/olm github.com/operator-framework/operator-registry/cmd/opm

# OLM's resolver as a program, against which test/resolver holds internal/graph.
$(TOOLS)/olm-resolve: test/tools/go.mod $(wildcard test/tools/olm-resolve/*.go)
	$(BUILD_TOOL) ./olm-resolve

# OLM v1's two programs, against which doctor's checks of ClusterExtensions are held.
$(TOOLS)/olmv1-%: test/tools/olmv1/go.mod
	cd test/tools/olmv1 && CGO_ENABLED=0 go build -ldflags '-s -w' -tags containers_image_openpgp -o $@ github.com/operator-framework/operator-controller/cmd/$*

node-tools: tools $(addprefix $(TOOLS)/,cpb package-server grpc-health-probe catalogd kube-router catalogsync-$(FIRST_RELEASE))

# OLM runs this inside a bundle's image, which has no C library.
$(TOOLS)/cpb:
	cd test/tools && CGO_ENABLED=0 go build -o $@ $(OLM)/util/cpb

$(TOOLS)/package-server:
	$(BUILD_TOOL) $(OLM)/cmd/package-server

$(TOOLS)/grpc-health-probe:
	$(BUILD_TOOL) github.com/grpc-ecosystem/grpc-health-probe

$(TOOLS)/catalogd:
	cd test/tools/catalogd && CGO_ENABLED=0 go build -tags containers_image_openpgp -o $@ tool

$(TOOLS)/kube-router:
	CGO_ENABLED=0 GOBIN=$(TOOLS) go install github.com/cloudnativelabs/kube-router/v2/cmd/kube-router@v2.1.0

$(TOOLS)/catalogsync-$(FIRST_RELEASE):
	set -e; checkout=$$(mktemp -d); trap 'rm -rf $$checkout' EXIT; \
		git archive $(FIRST_RELEASE) | tar -x -C $$checkout; \
		CGO_ENABLED=0 go build -C $$checkout -trimpath -o $@ ./cmd/catalogsync

dist:
	mkdir -p $(DIST)
	set -e; for platform in $(PLATFORMS); do \
		name=catalogsync-$(VERSION)-$${platform%/*}-$${platform#*/}; \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} $(BUILD) -o $(DIST)/$$name/catalogsync ./cmd/catalogsync; \
		cp -R README.md CHANGELOG.md docs examples deploy $(DIST)/$$name/; \
		mkdir $(DIST)/$$name/config; \
		cp config/config.schema.json $(DIST)/$$name/config/; \
		tar -C $(DIST) -czf $(DIST)/$$name.tar.gz $$name; \
		rm -r $(DIST)/$$name; \
	done

image:
	$(BUILDER) build --build-arg VERSION=$(VERSION) -t $(IMAGE) .

clean:
	rm -rf bin dist
