fn main() -> std::process::ExitCode {
    offkilter::cli::main()
}
