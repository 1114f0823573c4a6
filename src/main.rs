//! The `medusa` command.

fn main() -> std::process::ExitCode {
    medusa::cli::main()
}
