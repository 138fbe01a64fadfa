//! `standby-client`.

use std::{
    fmt::{Debug, Display},
    hash::Hash,
    io::{self, Write},
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use serde::{Serialize, de::DeserializeOwned};
use standby_client::{
    ApiError, Client, Digest, Domain, Enclave, Error, ErrorCode, Event, Events, Genuine,
    InvalidName, KeyInfo, Method, NotHex, Profile, ProfileError, Role, Secret, Session, Settings,
    TcbStatus, UserName,
};

use super::_awaited;

implements!(Profile, Settings, Digest, Domain, Enclave, Genuine, Secret, TcbStatus =>
    Clone + Debug + Send + Sync + 'static);
implements!(Settings, Digest, Domain, Enclave, Genuine, KeyInfo, Secret, TcbStatus =>
    Serialize + DeserializeOwned);
implements!(Error, NotHex, ProfileError => std::error::Error + Send + Sync + 'static);

const _: [&str; 5] =
    [Profile::SETTINGS, Profile::ROOTS, Profile::CERTIFICATE, Profile::KEY, Profile::DATA_KEY];
const _: fn(&Path) -> Result<Profile, Error> = Profile::load;
const _: fn(&mut Profile, &str) -> Result<(), Error> = Profile::move_to;
const _: fn(&Profile) -> &Path = Profile::dir;
const _: fn(&Profile) -> &Settings = Profile::settings;
const _: fn(&Profile, &str) -> PathBuf = Profile::file;
const _: fn(&Profile) -> String = Profile::host;
fields!(Settings {
    user: UserName,
    role: Role,
    domain: Domain,
    address: String,
    measurements: Option<Vec<Digest>>,
});

implements!(Client => Clone + Send + Sync + 'static);
const _: fn(Profile) -> Result<Client, Error> = Client::new;
const _: fn(Client, Duration) -> Client = Client::with_patience;
const _: fn(Client) -> Client = Client::without_saving_receipts;
const _: fn(&Client) -> &Profile = Client::profile;

implements!(Session, Events => Send + 'static);
const _: fn(&Session) -> bool = Session::is_simulated;
const _: fn(&Session) -> u64 = Session::retries;

fn _sessions(client: &Client, key: Secret) -> Result<(), Error> {
    let sessions: [Session; 2] = [_awaited(client.login())?, _awaited(client.login_with(key))?];
    let [mut first, second] = sessions;
    let _: Genuine = _awaited(first.attestation())?;
    let () = _awaited(first.logout())?;
    _awaited(second.erase_account())
}

fn _requests<T: DeserializeOwned + Send>(
    session: &mut Session,
    (path, body): (&str, &(impl Serialize + Sync + ?Sized)),
    out: &mut (impl Write + Send),
) -> Result<(), Error> {
    let _: T = _awaited(session.get::<T>(path))?;
    let _: T = _awaited(session.post::<T>(path, body))?;
    let _: T = _awaited(session.post_once::<T>(path, body, "key"))?;
    let _: Vec<u8> = _awaited(session.call(Method::PUT, path, Vec::<u8>::new()))?;
    let _: u64 = _awaited(session.download(path, out))?;
    let _: u64 = _awaited(session.download_database(out))?;
    let _: () = _awaited(session.upload_database(&std::fs::File::open(path).unwrap()))?;
    let standby_client::Usage { bytes, quota, .. } = _awaited(session.usage())?;
    let _: [u64; 2] = [bytes, quota];
    let mut events: Events = _awaited(session.subscribe(path, 0_u64))?;
    let _: Option<Event> = _awaited(events.next())?;
    let _: fn(&Event) -> Result<T, Error> = Event::json::<T>;
    Ok(())
}

implements!(Event => Debug + Default + Send + Sync);
fields!(Event { id: u64, name: String, data: String });

fn _keys(session: &mut Session, name: &str, role: Role, key: Secret) -> Result<(), Error> {
    let _: Vec<KeyInfo> = _awaited(session.keys())?;
    let () = _awaited(session.add_key(name, role, key))?;
    let () = _awaited(session.revoke_key(name))?;
    let () = _awaited(session.rotate_key())?;
    let () = _awaited(session.replace_lost_key(name))?;
    _awaited(session.renew_certificate())
}

implements!(KeyInfo => Debug + Send + Sync);
fields!(KeyInfo { name: String, role: Role, current: bool });

implements!(Error => From<ApiError>);
const _: fn(ProfileError) -> Error = Error::Profile;
const _: fn(ApiError) -> Error = Error::Api;
const _: fn(io::Error) -> Error = Error::Output;
const _: [fn(String) -> Error; 4] =
    [Error::Interrupted, Error::Untrusted, Error::Attestation, Error::Invalid];
const _: fn(&Error) -> Option<ErrorCode> = Error::code;
const _: fn(&Error) -> bool = Error::is_transient;

fn _unreachable(error: Error) -> Option<(String, io::Error)> {
    let Error::Unreachable { address, cause, .. } = error else { return None };
    Some((address, cause))
}

implements!(Secret => Eq + From<[u8; 32]> + FromStr<Err = NotHex>);
const _: fn() -> Secret = Secret::random;
const _: fn(&Secret) -> &[u8; 32] = Secret::expose;

implements!(Digest => Copy + Ord + Hash + Display + FromStr<Err = NotHex>);
const _: fn([u8; 32]) -> Digest = Digest;

implements!(Domain => Ord + Hash + Display + Into<String>
    + FromStr<Err = InvalidName> + TryFrom<String, Error = InvalidName>);
const _: fn(&Domain) -> &str = Domain::as_str;
const _: fn(&Domain, &UserName) -> String = Domain::host_of;

implements!(Genuine => PartialEq);
fields!(Genuine { enclave: Enclave, tcb_status: TcbStatus, advisories: Vec<String> });
implements!(Enclave => Eq);
fields!(Enclave { mrenclave: Digest, mrsigner: Digest, product: u16, svn: u16, debug: bool });
implements!(TcbStatus => Copy + Eq + Hash + Display);
variants!(TcbStatus: UpToDate OutOfDateConfigurationNeeded OutOfDate
    ConfigurationAndSWHardeningNeeded ConfigurationNeeded SWHardeningNeeded Revoked
    TDRelaunchAdvised TDRelaunchAdvisedConfigurationNeeded);
