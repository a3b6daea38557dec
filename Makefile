export CGO_ENABLED = 0
# Property tests draw the same cases on every run. Set another to explore.
export RAPID_SEED ?= 1

LAB = go run ./lab/cmd/lab
VERSION = $(shell scripts/version.sh)

# Each tool is built on first use, under a name with its version. To use a copy that you have: make dist GORELEASER=/path
TOOLS := $(shell go env GOPATH)/bin
LINT = $(TOOLS)/golangci-lint-v2.15.0
GORELEASER ?= $(TOOLS)/goreleaser-v2.11.2
GOVULNCHECK ?= $(TOOLS)/govulncheck-v1.11.0

.PHONY: bench build demo demo-down demo-early dist docs lab test test-all test-faults test-fuzz test-race test-real lint vulncheck

build:
	go build -ldflags '-s -w -X github.com/bootstrap-k8s/bootstrap/internal/cli.version=$(VERSION)' -o bin/bootstrap ./cmd/bootstrap

lab:
	$(LAB) build

# The demo builds only the parts of the lab that it uses, and what those need. The early ones are built beside bootstrap.
# The late ones share its Kubernetes libraries, which two builds at once would both compile.
ENGINE ?= rke
DEMO_EARLY = machine packages internet signing downloads charts coredns
DEMO_EARLY_rke = dockerapt rketools
DEMO_EARLY_rke2 = rke2runtime traefik
DEMO_LATE = workloads flannel
DEMO_LATE_rke2 = rke2

# Builds RKE 1. For the lab's stand-in for RKE2: make demo ENGINE=rke2
demo:
	$(if $(DEMO_EARLY_$(ENGINE)),,$(error There is no engine '$(ENGINE)'. Run `make demo` for RKE 1, or `make demo ENGINE=rke2`))
	go build -o bin/lab ./lab/cmd/lab
	$(MAKE) --no-print-directory -j2 build demo-early
	bin/lab build $(DEMO_LATE) $(DEMO_LATE_$(ENGINE))
	scripts/demo.sh $(ENGINE)

demo-early:
	bin/lab build $(DEMO_EARLY) $(DEMO_EARLY_$(ENGINE))

demo-down:
	$(LAB) -name demo down
	rm -rf demo

test: lab
	scripts/test.sh

# Adds the scenarios that need a cluster of their own.
test-all: lab
	scripts/test.sh -tags slow

# GOFLAGS also reaches the binary that e2e builds. The detector needs a C compiler.
test-race: lab
	CGO_ENABLED=1 GOFLAGS='$(GOFLAGS) -race' scripts/test.sh

# For example, one cluster's life with RKE: make test-faults FAULTS='-run EveryCommand -fault-first-life 2 -fault-lives 1'
test-faults: lab
	go test -v -tags slow,faults -timeout 0 ./e2e -run SurvivesAFault $(FAULTS)

FUZZTIME ?= 10m
test-fuzz:
	scripts/fuzz.sh $(FUZZTIME)

# Wipes the machines that the file lists. For example: make test-real CONFIG=spare/bootstrap.yaml
test-real: build
	go build -o bin/realtest ./realtest
	bin/realtest -config '$(CONFIG)' $(REAL)

# The row `version` is measured against this release. A shallow clone may lack it.
BENCH_RELEASE := $(shell git cat-file -e 0559bce 2>/dev/null && echo bin/bootstrap-0559bce)

# For example: make bench BENCH='-rows kubernetes,noop -rounds 1'
bench: build lab $(BENCH_RELEASE)
	go build -o bin/bench ./bench
	bin/bench $(addprefix -release ,$(BENCH_RELEASE)) $(BENCH)

bin/bootstrap-%:
	rm -rf $@.d && mkdir -p $@.d
	git archive $* | tar -xC $@.d
	go build -C $@.d -buildvcs=false -ldflags '-s -w' -o ../$(@F) ./cmd/bootstrap
	rm -r $@.d

lint: $(LINT)
	go vet -tags slow,faults ./...
	go vet -C lab/workloads ./...
	$(LINT) run ./...
	cd lab/workloads && $(LINT) run --config ../../.golangci.yml ./...
	scripts/shellcheck.sh

# Rewrites the generated parts of docs/.
docs:
	go test ./internal/cli -run TestTheReferenceIsUpToDate -update

# For some targets only: make dist TARGETS=linux_amd64,darwin_arm64
DIST_GOFLAGS ?= -trimpath
dist: $(GORELEASER)
	sed '$(if $(TARGETS),s/targets: .*/targets: [$(TARGETS)]/)' .goreleaser.yaml | \
		VERSION=$(VERSION) GOFLAGS='$(GOFLAGS) $(DIST_GOFLAGS)' $(GORELEASER) release --snapshot --clean --parallelism 1 --timeout 2h --config -

vulncheck: $(GOVULNCHECK)
	$(GOVULNCHECK) $(VULNCHECK) ./cmd/bootstrap

install-tool = GOBIN=$@.d go install $(1)@$* && mv $@.d/* $@ && rmdir $@.d

$(TOOLS)/golangci-lint-%:
	$(call install-tool,github.com/golangci/golangci-lint/v2/cmd/golangci-lint)

$(TOOLS)/goreleaser-%:
	$(call install-tool,github.com/goreleaser/goreleaser/v2)

$(TOOLS)/govulncheck-%:
	$(call install-tool,golang.org/x/vuln/cmd/govulncheck)
