FROM rust:1.100-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package sayso

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/target/release/sayso /usr/local/bin/
RUN install -d -o 65532 -g 65532 /var/lib/sayso
USER 65532:65532
ENV SAYSO_HOME=/var/lib/sayso/home SAYSO_LISTEN=0.0.0.0:7420
EXPOSE 7420
ENTRYPOINT ["sayso"]
CMD ["serve"]
