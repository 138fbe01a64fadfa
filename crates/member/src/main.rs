fn main() {
    standby_member::run()
}
