# Wrappers on SGX.
#
# The context is a directory that holds the `standby` binary and the `enclave` directory that
# `gramine/build` signed, so the signing key need never be on the builder. BASE is Gramine's image,
# with the same Gramine package as signed it.
ARG BASE
FROM ${BASE}

COPY standby /usr/local/bin/standby
# Readable whatever their modes, by Gramine and by the search for a stray key.
COPY --chown=65532:65532 enclave /opt/standby/enclave
USER 65532:65532
# Gramine's loader is measured but comes from BASE. Signing again, with a key that is thrown away,
# shows whether this image would launch the enclave that was signed.
RUN set -eu; standby --version; cd /opt/standby/enclave; \
    if grep -rlI 'PRIVATE KEY-----' .; then echo 'take that key out of the enclave directory' >&2; exit 1; fi; \
    scratch=$(mktemp -d); \
    gramine-sgx-gen-private-key "$scratch/key.pem"; \
    gramine-sgx-sign --quiet --key "$scratch/key.pem" --manifest instance.manifest.sgx \
        --output "$scratch/instance.manifest.sgx" --sigfile "$scratch/instance.sig"; \
    signed=$(gramine-sgx-sigstruct-view instance.sig | grep mr_enclave); \
    here=$(gramine-sgx-sigstruct-view "$scratch/instance.sig" | grep mr_enclave); \
    rm -r "$scratch"; \
    [ "$signed" = "$here" ] || { echo 'the enclave was signed with another Gramine than that of BASE' >&2; exit 1; }; \
    echo "$signed"
ENTRYPOINT ["standby"]
CMD ["--help"]
