#[global_allocator]
static ALLOCATOR: bloomline_cli::Allocator = bloomline_cli::Allocator;

fn main() -> std::process::ExitCode {
    bloomline_cli::main()
}
