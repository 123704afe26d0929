//! The `gpulse` command.

fn main() -> std::process::ExitCode {
    gpulse::cli::main(std::env::args_os(), &gpulse::WorkerCommand::this_program()).into()
}
