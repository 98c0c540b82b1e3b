ARG GO_IMAGE=golang:1.26
FROM --platform=$BUILDPLATFORM $GO_IMAGE AS build
WORKDIR /src
COPY . .
ARG VERSION=dev
ARG TARGETARCH
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X catalogsync/internal/version.version=$VERSION" -o /catalogsync ./cmd/catalogsync

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /catalogsync /usr/local/bin/catalogsync
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENV PATH=/usr/local/bin
EXPOSE 50051 8080
ENTRYPOINT ["catalogsync"]
CMD ["run", "--config", "/etc/catalogsync/config.yaml"]
