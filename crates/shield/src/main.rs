fn main() {
    standby_shield::run()
}
