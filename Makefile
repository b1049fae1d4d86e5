# `make demo` and `make test` install what they need under .tools/.

STACK ?= clusternap
CONFIG ?= clusternap.yaml
ARCH ?= arm64
# More template parameters, such as PARAMETERS='AlarmEmail=ops@example.com'.
PARAMETERS ?=

FUNCTIONS := $(addprefix clusternap-,scheduler reconciler webhook slack dashboard)
ARCHIVE := clusternap-$(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)-$(shell uname -s | tr A-Z a-z)-$(shell uname -m)
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: demo test conformance lint bench lambdas deploy dist

demo:
	scripts/install-tools kubernetes ingress
	cargo build --locked --workspace
	exec $${CARGO_TARGET_DIR:-target}/debug/demo

test:
	scripts/install-tools kubernetes ingress python browser
	cfn-lint infra/template.yaml infra/cluster-access.yaml
	cargo build --locked --workspace --all-targets
	cargo test --locked --workspace

# The controllers get a network of their own, because some of them listen on every interface.
conformance:
	@test -d "$(CLUSTERNAP_CONTROLLERS)" || { echo "error: set CLUSTERNAP_CONTROLLERS to the folder of the real controllers; docs/conformance.md says what it must hold" >&2; exit 1; }
	scripts/install-tools kubernetes conformance
	cargo build --locked --workspace
	unshare --map-root-user --net sh -c 'ip link set lo up && exec "$$@"' sh $${CARGO_TARGET_DIR:-target}/debug/conformance $(ONLY)

lint:
	scripts/install-tools linters
	cargo fmt --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo check --locked --workspace
	shellcheck .ci/run scripts/*
	biome lint --error-on-warnings functions/dashboard/assets
	scripts/check-layers

bench:
	scripts/install-tools kubernetes python
	cargo build --locked --release --workspace
	$${CARGO_TARGET_DIR:-target}/release/bench $(ONLY)

lambdas:
	scripts/install-tools lambda
	PATH="$(CURDIR)/.tools/lambda/bin:$$PATH" scripts/build-lambdas $(ARCH) $(FUNCTIONS)

deploy:
	cargo build --locked --workspace --bin clusternap
	scripts/pack-config $${CARGO_TARGET_DIR:-target}/debug/clusternap $(CONFIG) build/config
	$(MAKE) lambdas
	scripts/install-tools sam
	sam deploy --template-file infra/template.yaml --stack-name $(STACK) --resolve-s3 --capabilities CAPABILITY_IAM \
		--no-fail-on-empty-changeset --parameter-overrides Architecture=$(ARCH) $(PARAMETERS)

dist:
	cargo build --locked --release --package clusternap
	rm -rf dist/$(ARCHIVE) && mkdir -p dist/$(ARCHIVE)
	cp -R $${CARGO_TARGET_DIR:-target}/release/clusternap README.md LICENSE clusternap.example.yaml docs infra dist/$(ARCHIVE)
	tar -C dist -czf dist/$(ARCHIVE).tar.gz $(ARCHIVE)
	@echo dist/$(ARCHIVE).tar.gz
