# From a checkout to the signed enclave and both images. docs/kubernetes.md has the commands.
#
#   --target standby   routers, the scaler and the authority
#   --target sgx       wrappers on SGX, with the enclave
#   --target enclave   only the enclave's directory and its entry in the policy, for --output
#
# The last two need `--build-context trust=DIR` and `--secret id=key,src=FILE`. The key is in no layer.
#
# Nothing is installed from a distribution, so the first two images and the checkout decide the
# measurement. Gramine's image has no compiler, so it only signs.
ARG RUST=docker.io/library/rust:1.95.0-bookworm
ARG GRAMINE=docker.io/gramineproject/gramine:1.9-noble
# It needs a glibc no older than that of RUST, and for an S3 store the system's root certificates.
ARG BASE=${GRAMINE}

FROM ${RUST} AS compiled
WORKDIR /standby
# .dockerignore leaves out rust-toolchain.toml, which would fetch the latest Rust in place of this one.
COPY . .
RUN cargo build --locked --release --package standby-cli && install -D target/release/standby /out/standby
# Another application than the meter, such as `--manifest-path crates/sql-server/Cargo.toml --bin standby-sql`.
# `--member` makes the image for the members of the authority's group.
ARG APP
RUN program=$(gramine/compile $APP) && install "$program" /out/app

FROM ${GRAMINE} AS signed
COPY --from=compiled /out /in
COPY --from=trust . /in/trust
# Further options of `standby enclave build`, such as `--enclave-size 256M`.
ARG OPTIONS
RUN --mount=type=secret,id=key,required=true mkdir /out && \
    /in/standby enclave build --app-command /in/app --trust /in/trust --key /run/secrets/key \
        --out /out/enclave $OPTIONS >/out/entry && \
    chmod -R a+rX /out && cat /out/entry

FROM scratch AS enclave
COPY --from=signed /out /

FROM ${BASE} AS standby
COPY --from=compiled /out/standby /usr/local/bin/standby
USER 65532:65532
# A base that cannot run it fails here, and not in the cluster.
RUN ["/usr/local/bin/standby", "--version"]
ENTRYPOINT ["/usr/local/bin/standby"]
CMD ["--help"]

FROM ${GRAMINE} AS sgx
COPY --from=compiled /out/standby /usr/local/bin/standby
COPY --from=signed /out /opt/standby
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/standby"]
CMD ["--help"]
