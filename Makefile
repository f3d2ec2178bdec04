# Development builds skip profile-guided optimization (PGO), which recompiles
# every dependency. `make build PGO=auto` builds as a release does.
PGO ?= off

.PHONY: build test test-short lint docs pgo

build:
	go build -pgo=$(PGO) -o datastash ./cmd/datastash

test:
	go test -pgo=off -timeout 30m ./...

test-short:
	go test -pgo=off -vet=off -short ./...

lint:
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "run gofmt -w on: $$unformatted" >&2; exit 1; }
	go vet -pgo=off ./...
	go -C bench/libraries vet ./...
	GOFLAGS="$$(go env GOFLAGS) -pgo=off" go tool staticcheck ./...

docs:
	go test -pgo=off ./test/manual -run TestReferenceIsCurrent -update

pgo: build
	go run ./bench/speed -profile cmd/datastash/default.pgo ./datastash
