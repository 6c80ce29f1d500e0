fn main() -> std::process::ExitCode {
    brain::run(std::env::args_os())
}
