//! Checks the bearer token of a request to the API. Cookies count for nothing here, so no other site can cause a request.

use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use clusternap_core::commands::Identity;
use clusternap_core::commands::api::{LOGIN_PREFIX, TokenStatus, challenge_of};
use clusternap_core::commands::intake::{LookupError, Place};
use clusternap_core::commands::wake_token::{NOT_FOUND, Reach};
use clusternap_core::model::command::selection::Selection;
use clusternap_core::model::namespace::is_valid_name;

use super::error::ApiError;
use crate::auth::logins::{self, Login};
use crate::auth::origin::text;
use crate::auth::settings::Auth;
use crate::site::Site;

/// Who sent a request.
pub(crate) enum Caller {
    /// Someone who has run `clusternap login`.
    LoggedIn(Box<Login>),
    /// The holder of the dashboard's own token.
    Operator,
    /// A CI job, with the wake token or with one that is limited to some namespaces.
    Job(Reach),
}

impl FromRequestParts<Arc<Site>> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Result<Self, ApiError> {
        let credentials = text(&parts.headers, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
        let bearer = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let token = bearer.map_or("", |(_, token)| token.trim());
        let caller = match &site.auth {
            _ if token.is_empty() => None,
            Auth::Token(own) if own.matches(token) => Some(Self::Operator),
            _ if token.starts_with(LOGIN_PREFIX) => logins::find(site, &challenge_of(token))
                .await?
                .map(|login| Self::LoggedIn(login.into())),
            _ => site
                .wake_token
                .get()
                .await
                .and_then(|secret| Reach::of(token, &secret))
                .map(Self::Job),
        };
        caller.ok_or_else(|| {
            ApiError::new(
                StatusCode::UNAUTHORIZED,
                "the token is missing or wrong, has expired, or has been revoked",
            )
        })
    }
}

impl Caller {
    /// Who the access lists take them for. `None` for the holder of a token that is nobody's own.
    pub(crate) fn identity(&self) -> Option<&Identity> {
        match self {
            Self::LoggedIn(login) => login.identity.as_ref(),
            Self::Operator | Self::Job(_) => None,
        }
    }

    /// Fails for a CI job, which may only wake, end its own hold, and ask how far a wake is.
    pub(crate) fn require_a_person(&self) -> Result<(), ApiError> {
        let cause = "a wake token can only wake a namespace now, end its own hold, and read the state; use `clusternap login` for the rest";
        match self {
            Self::Job(_) => Err(ApiError::new(StatusCode::FORBIDDEN, cause)),
            Self::LoggedIn(_) | Self::Operator => Ok(()),
        }
    }

    /// The namespaces that a selection names. A CI job may name one that is so new that no tick has seen it.
    pub(crate) async fn find(&self, site: &Site, selection: &Selection) -> Result<Vec<Place>, ApiError> {
        let intake = &site.intake;
        let Self::Job(reach) = self else {
            return Ok(intake.find_namespaces(selection).await?);
        };
        let mut places = match intake.find_namespaces(selection).await {
            Ok(places) => places,
            Err(LookupError::Unknown(cause)) => match new_namespace(site, selection).await {
                Some(place) => vec![place],
                None if reach.is_limited() => vec![],
                None => return Err(LookupError::Unknown(cause).into()),
            },
            Err(error) => return Err(error.into()),
        };
        places.retain(|place| reach.includes(&place.cluster, &place.namespace));
        if places.is_empty() {
            return Err(ApiError::new(
                StatusCode::NOT_FOUND,
                format!("{NOT_FOUND}, and that this token is for that namespace"),
            ));
        }
        Ok(places)
    }
}

/// The one namespace that a selection names, if its cluster is known.
async fn new_namespace(site: &Site, selection: &Selection) -> Option<Place> {
    let one = selection.single().filter(|one| is_valid_name(&one.name))?;
    let mut clusters = site.intake.cluster_names().await.names;
    clusters.retain(|cluster| selection.reaches(cluster));
    let [cluster] = <[String; 1]>::try_from(clusters).ok()?;
    Some(Place {
        cluster,
        namespace: one.name.clone(),
        summary: None,
    })
}

/// `GET /token`.
pub(crate) async fn describe(caller: Caller) -> Json<TokenStatus> {
    Json(match caller {
        Caller::LoggedIn(login) => TokenStatus {
            name: login.name,
            expires: Some(login.expires),
        },
        Caller::Operator => TokenStatus {
            name: "dashboard".into(),
            expires: None,
        },
        Caller::Job(_) => TokenStatus {
            name: "ci".into(),
            expires: None,
        },
    })
}

/// `DELETE /token`.
pub(crate) async fn log_out(State(site): State<Arc<Site>>, caller: Caller) -> Result<StatusCode, ApiError> {
    let Caller::LoggedIn(login) = caller else {
        return Err(ApiError::new(
            StatusCode::BAD_REQUEST,
            "only the token of a `clusternap login` can be revoked here",
        ));
    };
    login.revoke(&site).await?;
    Ok(StatusCode::NO_CONTENT)
}
