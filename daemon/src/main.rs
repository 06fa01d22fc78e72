fn main() -> std::process::ExitCode {
    connectd::cli::main()
}
