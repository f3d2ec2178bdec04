FROM --platform=$BUILDPLATFORM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN mkdir -p /image/usr/bin /image/etc/ssl/certs /image/config/pipeline \
 && mkdir -m 1777 /image/tmp /image/data \
 && cp /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ \
 && CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /image/usr/bin/ ./cmd/datastash

# docker build --target ruby: for the ruby and aggregate filters.
FROM ruby:slim AS ruby
COPY --from=build /image/usr/bin/datastash /usr/bin/
RUN mkdir -p /config/pipeline && mkdir -m 1777 /data
ENV XDG_STATE_HOME=/data/.state
USER 1000:1000
WORKDIR /data
CMD ["datastash", "--help"]

FROM scratch
COPY --from=build /image/ /
# Positions and rejects live beside the data, so that --rm loses neither.
ENV PATH=/usr/bin XDG_STATE_HOME=/data/.state
USER 1000:1000
WORKDIR /data
CMD ["datastash", "--help"]
