//! A user's shares with services, for Standby's own commands. `docs/openapi.json` has the routes.

use std::collections::BTreeMap;

use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;
use standby_proto::{Digest, UserName, api::ErrorCode};

use crate::{Error, Session, session::parse};

const PATH: &str = "/v1/standby/shares";

/// A service, and what sharing with it means.
#[derive(Debug, Serialize, Deserialize)]
pub struct Offer {
    pub service: UserName,
    pub kind: String,
    pub at_least: u32,
    pub settings: BTreeMap<String, String>,
    pub charter: Digest,
    #[serde(default)]
    pub leaves: String,
    #[serde(default)]
    pub keeps: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Share {
    #[serde(flatten)]
    pub offer: Offer,
    pub from: i64,
    pub until: Option<i64>,
    pub state: String,
    pub delivered: u64,
    pub waiting: u64,
    pub problem: Option<String>,
}

#[doc(hidden)]
impl Session {
    pub async fn offer(&mut self, service: &UserName) -> Result<Offer, Error> {
        self.get(&format!("/v1/standby/offer?service={service}")).await
    }

    pub async fn share(
        &mut self,
        offer: &Offer,
        from: Option<i64>,
        until: Option<i64>,
    ) -> Result<Share, Error> {
        let Offer { service, charter, .. } = offer;
        self.post(
            PATH,
            &json!({ "service": service, "charter": charter, "from": from, "until": until }),
        )
        .await
    }

    /// With `deliver`, as they stand after a call to each service. There are none in an application
    /// that has no services.
    pub async fn shares(&mut self, deliver: bool) -> Result<Vec<Share>, Error> {
        #[derive(Deserialize)]
        struct Listed {
            shares: Vec<Share>,
        }
        match self.get(&format!("{PATH}?deliver={deliver}")).await {
            Err(error) if error.code() == Some(ErrorCode::NotFound) => Ok(Vec::new()),
            listed => listed.map(|Listed { shares }| shares),
        }
    }

    pub async fn end_share(&mut self, service: &UserName) -> Result<Share, Error> {
        parse(&self.call(Method::DELETE, &format!("{PATH}?service={service}"), Vec::new()).await?)
    }
}
