fn main() -> std::process::ExitCode {
    bloomline_cli::main()
}
