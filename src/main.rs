//! The `eqmir` command.

fn main() -> std::process::ExitCode {
    eqmir::cli::main()
}
