NAME := radar-output-restructure
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
BUILD = CGO_ENABLED=0 go build -ldflags '-s -w -X github.com/radaroutputrestructure/$(NAME)/cmd.version=$(VERSION)'
# What is shipped gets the fixes of the newest Go, which the go command fetches. The Dockerfile starts from the same one.
RELEASE_GO ?= go1.27.3
PLATFORMS ?= linux_amd64 linux_arm64 darwin_amd64 darwin_arm64 windows_amd64
IMAGE ?= $(NAME):$(VERSION)
ENGINE ?= docker
CERTIFICATES ?= /etc/ssl/certs/ca-certificates.crt

# With one set of flags, builds, tests and linters share Go's build cache, also between clones.
export GOFLAGS := $(filter-out -trimpath,$(shell go env GOFLAGS)) -trimpath
export CGO_ENABLED = $(if $(findstring -race,$(TESTFLAGS)),1,0)

.PHONY: build test test-plain test-race test-simulations lint api-check cross-build release-check tools bench image image-files dist manuals

build:
	$(BUILD) -o bin/ ./cmd/$(NAME)

# Each test runs once. In CI that is under the race detector, but for the simulations, of which it can afford only a sample.
test: $(if $(CI),test-race test-simulations,test-plain)

# The closing summary lists each skipped test, with what it lacks. Vetting is left to lint.
# Several packages mostly wait for servers, so they start first, and more run at once than a small machine has cores.
PACKAGES = ./internal/testing/... ./source ./target ./deploy ./...
test-plain test-race test-simulations: tools
	GOGC=300 go run gotest.tools/gotestsum@v1.13.0 -- -vet=off -p 4 -timeout 40m $(TESTFLAGS) $(PACKAGES)

# Without GORACE, each process that a test starts would wait a second before it ends.
test-race: override TESTFLAGS += -race -short
test-race: export GORACE = atexit_sleep_ms=0

# These are the packages that do less with -short.
test-simulations: PACKAGES = $(sort $(dir $(shell grep -rlF --include '*.go' 'testing.Short()' .)))

lint: tools
	go vet ./...
	.tools/bin/golangci-lint run ./...

api-check:
	scripts/check-api

# Any change can break the build for another system, and release-check does not run for each. Nothing is run, so nothing is optimised.
cross-build:
	GOOS=darwin GOARCH=arm64 go build -gcflags './...=-N -l' ./cmd/...
	GOOS=windows GOARCH=amd64 go build -gcflags './...=-N -l' ./cmd/...

release-check: tools
	scripts/release-check

tools:
	scripts/install-test-tools

bench:
	bench/run

image:
	$(ENGINE) build --build-arg VERSION=$(VERSION) --tag $(IMAGE) .

# All that the image holds, but for /output.
image-files:
	rm -rf bin/image
	install -d bin/image/usr/bin bin/image/etc/ssl/certs
	install -d -m 1777 bin/image/tmp
	install -m 644 $(CERTIFICATES) bin/image/etc/ssl/certs/ca-certificates.crt
	GOTOOLCHAIN=$(RELEASE_GO) GOOS=linux $(BUILD) -o bin/image/usr/bin/ ./cmd/$(NAME)
	chmod 755 bin/image/usr/bin/$(NAME)

dist: $(PLATFORMS:%=archive-%)
	cd dist && shasum -a 256 *.tar.gz $(if $(filter windows_%,$(PLATFORMS)),*.zip) >SHA256SUMS
	rm -r dist/manuals

# Starts dist/ anew, with what every archive holds beside the program.
manuals: build
	rm -rf dist
	mkdir -p dist/manuals/completions
	cp -R LICENSE README.md CHANGELOG.md docs dist/manuals/
	bin/$(NAME) man >dist/manuals/$(NAME).1
	bin/$(NAME) completion bash >dist/manuals/completions/$(NAME).bash
	bin/$(NAME) completion zsh >dist/manuals/completions/_$(NAME)
	bin/$(NAME) completion fish >dist/manuals/completions/$(NAME).fish
	bin/$(NAME) completion powershell >dist/manuals/completions/$(NAME).ps1

archive-%: FOLDER = $(NAME)_$(VERSION)_$*
archive-%: manuals
	cp -R dist/manuals dist/$(FOLDER)
	GOTOOLCHAIN=$(RELEASE_GO) GOOS=$(word 1,$(subst _, ,$*)) GOARCH=$(word 2,$(subst _, ,$*)) $(BUILD) -o dist/$(FOLDER)/ ./cmd/$(NAME)
	cd dist && $(if $(filter windows_%,$*),zip -qr $(FOLDER).zip,tar -czf $(FOLDER).tar.gz) $(FOLDER)
	rm -r dist/$(FOLDER)
