fn main() -> std::process::ExitCode {
    pgstrata::run()
}
