fn main() -> std::process::ExitCode {
    m3db_operator::cli::main(std::env::args_os().collect())
}
