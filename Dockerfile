FROM rust:1.95-slim-bookworm AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends protobuf-compiler libprotobuf-dev \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package m3db-operator --bin m3db-operator

# The C library and CA certificates, with no shell and no package manager.
FROM gcr.io/distroless/cc-debian12
COPY --from=build /source/target/release/m3db-operator /usr/local/bin/m3db-operator
USER 65534:65534
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/m3db-operator"]
