//! `login` and `logout`.

use std::process::{Command, Stdio};
use std::time::Duration;

use clusternap_core::commands::api::{LOGIN_PREFIX, TokenStatus, challenge_of, login_code};
use clusternap_core::model::command::new_id;
use clusternap_core::model::text::some_of;
use clusternap_core::model::time::in_utc;
use clusternap_core::runtime::setting;
use reqwest::{Method, StatusCode, Url};
use tokio::time::{Instant, sleep};

use super::client::{RequestError, Server, address_of};
use super::credentials::Credentials;
use crate::session::{CommandError, CommandResult};
use crate::{output, runs};

const APPROVAL_TIMEOUT: Duration = Duration::from_secs(600);
const POLL_EVERY: Duration = Duration::from_secs(1);

fn address(given: Option<&str>) -> Result<String, CommandError> {
    let missing = "give the dashboard's address, as in `clusternap login https://clusternap.example.com`";
    address_of(given.ok_or(CommandError::Usage(missing.into()))?)
}

pub(crate) async fn login(given: Option<&str>, opens_a_browser: bool) -> CommandResult {
    let address = address(given)?;
    // A file that cannot be read is better found before the sign-in.
    Credentials::read()?;
    let token = format!("{LOGIN_PREFIX}{}{}", new_id(), new_id());
    let server = Server::with_token(address.clone(), &token)?;
    // This also shows that the address is a dashboard's, before anyone is sent there.
    status_of(&server).await.map_err(|error| server.explain(error))?;

    let challenge = challenge_of(&token);
    let host = setting("HOSTNAME").or_else(|| std::fs::read_to_string("/etc/hostname").ok());
    let device = format!("{}@{}", runs::user(), host.as_deref().unwrap_or("unknown").trim());
    let page = Url::parse_with_params(
        &format!("{address}/logins/new"),
        [("challenge", &challenge), ("device", &device)],
    );
    let page = page.map_err(CommandError::usage)?;
    output::aside(&format!(
        "Open this address, and check that the page shows the code {}:\n\n  {page}\n\n",
        login_code(&challenge)
    ));
    if opens_a_browser {
        open_in_browser(&page);
    }
    let status = await_approval(&server).await?;

    let mut credentials = Credentials::read()?;
    let earlier = credentials.tokens.insert(address.clone(), token);
    credentials.write()?;
    if let Some(earlier) = earlier {
        // It expires by itself if this fails.
        revoke(&address, &earlier).await.ok();
    }
    let until = status
        .expires
        .map(|time| format!(" until {}", in_utc(time)))
        .unwrap_or_default();
    output::line(output::plain(format!("You are logged in as {}{until}.", status.name)));
    if setting("CLUSTERNAP_SERVER")
        .and_then(|it| address_of(&it).ok())
        .as_ref()
        != Some(&address)
    {
        output::line(format!(
            "To use it, add --server to a command, or run:\n\n  export CLUSTERNAP_SERVER={address}"
        ));
    }
    Ok(true)
}

/// The address has been printed, so nothing is lost where there is no browser.
fn open_in_browser(page: &Url) {
    let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let mut opener = Command::new(setting("BROWSER").unwrap_or(usual.into()));
    opener
        .arg(page.as_str())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .ok();
}

/// Returns `None` while the server does not know the token.
async fn status_of(server: &Server) -> Result<Option<TokenStatus>, RequestError> {
    match server.send(server.request(Method::GET, "/token")).await {
        Err(RequestError::Refused(StatusCode::UNAUTHORIZED, _)) => Ok(None),
        other => other.map(Some),
    }
}

async fn await_approval(server: &Server) -> Result<TokenStatus, CommandError> {
    let deadline = Instant::now() + APPROVAL_TIMEOUT;
    while Instant::now() < deadline {
        match status_of(server).await {
            Ok(Some(status)) => return Ok(status),
            Err(error) if !error.may_pass() => return Err(server.explain(error)),
            Ok(None) | Err(_) => sleep(POLL_EVERY).await,
        }
    }
    Err(CommandError::Failed(
        "the login was not approved within 10 minutes; run `clusternap login` again".into(),
    ))
}

/// A token that the server no longer knows counts as revoked.
async fn revoke(address: &str, token: &str) -> Result<(), CommandError> {
    let server = Server::with_token(address.into(), token)?;
    match server.send(server.request(Method::DELETE, "/token")).await {
        Ok(()) | Err(RequestError::Refused(StatusCode::UNAUTHORIZED, _)) => Ok(()),
        Err(error) => Err(server.explain(error)),
    }
}

pub(crate) async fn logout(given: Option<&str>) -> CommandResult {
    let mut credentials = Credentials::read()?;
    let address = match (given, Vec::from_iter(credentials.tokens.keys()).as_slice()) {
        (Some(given), _) => address_of(given)?,
        (None, [only]) => (*only).clone(),
        (None, []) => "any server".into(),
        (None, several) => {
            return Err(CommandError::Usage(format!(
                "say which server to log out of: {}",
                some_of(several.iter())
            )));
        }
    };
    let Some(token) = credentials.tokens.remove(&address) else {
        output::line(format!("You are not logged in to {address}."));
        return Ok(true);
    };
    revoke(&address, &token).await?;
    credentials.write()?;
    output::line(format!("You are logged out of {address}, and the token is revoked."));
    Ok(true)
}
