fn main() {
    standby_enclave_runtime::run(standby_sql_server::Sql)
}
