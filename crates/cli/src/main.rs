//! The `feedline` command.

fn main() -> std::process::ExitCode {
    feedline_cli::run(std::env::args_os()).into()
}
