//! The dashboard function: serves the pages at a Lambda function URL.

use clusternap_core::aws::secrets::Secret;
use clusternap_core::runtime::Function;
use clusternap_dashboard::Auth;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_http::Error> {
    let function = Function::start();
    let auth = Auth::for_lambda(&function.aws);
    function.warm_up(auth.session_key().as_slice()).await;
    let wake_token = Secret::from_env("CLUSTERNAP_WAKE_TOKEN", &function.aws);
    lambda_http::run(clusternap_dashboard::router(function.intake()?, auth, wake_token)).await
}
