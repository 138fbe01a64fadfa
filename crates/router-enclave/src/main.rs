fn main() {
    standby_router_enclave::run()
}
