use clusternap_core::runtime::Function;
use clusternap_dashboard::Auth;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_http::Error> {
    let function = Function::start();
    lambda_http::run(clusternap_dashboard::router(
        function.intake()?,
        Auth::for_lambda(&function.aws),
    ))
    .await
}
