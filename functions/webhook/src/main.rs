use clusternap_core::runtime::Function;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_http::Error> {
    let function = Function::start();
    lambda_http::run(clusternap_webhook::router(
        function.intake()?,
        clusternap_webhook::Secrets::from_env(&function.aws),
    ))
    .await
}
