//! The calls that every application has: keys, the certificate, and the data as a whole.

use std::{fs::File, io::Write};

use http::Method;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use standby_pki::{Key, files, issue};
use standby_proto::{
    Role, Secret,
    api::{ErrorCode, KeyInfo, NewKey, Usage},
    authority::RenewedCertificate,
};

use crate::{
    Error, Profile, Session,
    connection::{Call, NO_BODY},
    data_key,
};

impl Session {
    pub async fn keys(&mut self) -> Result<Vec<KeyInfo>, Error> {
        #[derive(Deserialize)]
        struct Listed {
            keys: Vec<KeyInfo>,
        }
        Ok(self.get::<Listed>("/v1/keys").await?.keys)
    }

    /// Lets `key` open the database for clients whose certificate has `role`.
    pub async fn add_key(&mut self, name: &str, role: Role, key: Secret) -> Result<(), Error> {
        self.post::<IgnoredAny>("/v1/keys", &NewKey { name: name.to_owned(), role, key })
            .await
            .map(drop)
    }

    /// Revokes a key, and ends the sessions that it opened.
    pub async fn revoke_key(&mut self, name: &str) -> Result<(), Error> {
        self.revoke_at("/v1/keys", name).await
    }

    #[doc(hidden)]
    pub async fn revoke_guest(&mut self, name: &str) -> Result<(), Error> {
        self.revoke_at("/v1/standby/guests", name).await
    }

    async fn revoke_at(&mut self, path: &str, name: &str) -> Result<(), Error> {
        let query =
            form_urlencoded::Serializer::new(String::new()).append_pair("name", name).finish();
        let retries = self.retries();
        match self.call(Method::DELETE, &format!("{path}?{query}"), Vec::new()).await {
            // An attempt whose answer was lost may have done it.
            Err(error) if error.code() == Some(ErrorCode::NotFound) && self.retries() > retries => {
                tracing::warn!(
                    "there is no key named {name:?} now; check the name if that is a surprise"
                );
                Ok(())
            }
            other => other.map(drop),
        }
    }

    /// Replaces the profile's key with a new one. No crash of either side can lock the user out.
    pub async fn rotate_key(&mut self) -> Result<(), Error> {
        if self.has_own_key() {
            return Err(Error::Invalid(
                "this session was not opened with the profile's key".into(),
            ));
        }
        let key = data_key::prepare(self.client.profile())?;
        self.post::<IgnoredAny>("/v1/keys/rotate", &json!({ "key": key })).await?;
        data_key::promote(self.client.profile(), &key)
    }

    /// Gives the profile a new key under `name`, in place of a lost one. The session must have been
    /// opened with another key, through [`crate::Client::login_with`].
    pub async fn replace_lost_key(&mut self, name: &str) -> Result<(), Error> {
        let profile = self.client.profile().clone();
        let (role, key) = (profile.settings().role.clone(), data_key::prepare(&profile)?);
        if let Some(old) = self.keys().await?.into_iter().find(|old| old.name == name) {
            if old.role != role {
                return Err(Error::Invalid(format!("the key {name:?} is a {}'s", old.role)));
            }
            self.revoke_key(name).await?;
        }
        self.add_key(name, role, key.clone()).await?;
        data_key::promote(&profile, &key)
    }

    /// Gets a new certificate for the same private key, and the current roots.
    pub async fn renew_certificate(&mut self) -> Result<(), Error> {
        let profile = self.client.profile().clone();
        let (settings, key) = (profile.settings(), Key::read(&profile.file(Profile::KEY))?);
        let request = issue::request(&key, &settings.user, &settings.role)?;
        let renewed: RenewedCertificate =
            self.post("/v1/certificate", &json!({ "request": request })).await?;
        files::write_private(&profile.file(Profile::ROOTS), renewed.ca)?;
        files::write_private(&profile.file(Profile::CERTIFICATE), renewed.cert)?;
        self.client.reload_certificates()
    }

    /// Writes the whole database to `out` as a plain SQLite file, and returns its length.
    pub async fn download_database(&mut self, out: &mut (impl Write + Send)) -> Result<u64, Error> {
        self.download("/v1/database", out).await
    }

    /// Replaces all the user's data with a plain SQLite file, in one commit. The keys stay. The file
    /// must have pages of 4,096 bytes, and no write-ahead log that it still needs.
    pub async fn upload_database(&mut self, file: &File) -> Result<(), Error> {
        self.upload_to("/v1/standby/database", file).await
    }

    /// Like [`upload_database`](Self::upload_database), and refused if the account has any data.
    #[doc(hidden)]
    pub async fn upload_first_database(&mut self, file: &File) -> Result<(), Error> {
        self.upload_to("/v1/standby/database?only_if_empty=true", file).await
    }

    async fn upload_to(&mut self, path: &str, file: &File) -> Result<(), Error> {
        let call = Call::new(&Method::PUT, path, &NO_BODY);
        self.complete(Call { file: Some(file), ..call }).await.map(drop)
    }

    pub async fn usage(&mut self) -> Result<Usage, Error> {
        self.get("/v1/standby/usage").await
    }

    /// Erases the user's data for good. No login succeeds afterwards.
    pub async fn erase_account(mut self) -> Result<(), Error> {
        self.call(Method::DELETE, "/v1/account", Vec::new()).await.map(drop)
    }
}
