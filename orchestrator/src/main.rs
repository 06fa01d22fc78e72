#[tokio::main]
async fn main() -> std::process::ExitCode {
    connect_orchestrator::cli::main().await
}
