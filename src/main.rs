//! The `medusa` command.

// It is quicker than the system's, and its huge pages spare the tables many TLB misses.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    medusa::cli::main()
}
