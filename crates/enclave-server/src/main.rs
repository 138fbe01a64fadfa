fn main() {
    standby_enclave_runtime::run(standby_enclave_server::Meter)
}
