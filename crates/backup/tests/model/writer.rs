//! An instance with a real vault, and the little of a wrapper that it needs.

use std::sync::{Arc, Mutex};

use standby_attest::{Enclave, Quoter};
use standby_pki::{Key, files::read_text};
use standby_proto::{
    Secret,
    authority::{Call, Reply, Request},
    operator::Account,
    storage::{BlobId, Generation, Head, ends_in_root},
};
use standby_store::layout;
use standby_vault::{Blobs, Error, Heads, Setup, Swap, Unavailable, Vault};

use crate::{
    oracle::Writes,
    schedule::Actor,
    world::{CODE, World, account},
};

#[derive(Clone)]
struct Instance {
    actor: Actor,
    key: Arc<Key>,
    token: Secret,
    account: Account,
    generation: Generation,
    /// What the database will hold if the commit that is being made lands.
    writes: Arc<Mutex<Writes>>,
}

/// Logs in, checks the data, writes a few times, and now and then erases the account.
pub(crate) fn visit(actor: &Actor, user: &str) {
    let session = || {
        let Some((mut vault, instance)) = log_in(actor, user)? else { return Ok(()) };
        for _ in 0..actor.pick(8) {
            let id = actor.with(|World { oracle, .. }| {
                oracle.last_write += 1;
                oracle.last_write
            });
            instance.writes.lock().unwrap().insert(id);
            // One in a while spills a blob before its root.
            let size = [10, 10, 3000, 3000, 3000, 30_000, 30_000, 2_200_000]
                [actor.pick(8).min(actor.pick(24))];
            let script = format!(
                "UPDATE t SET pad = 0 WHERE length(pad) > 9000; INSERT INTO t VALUES ({id}, zeroblob({size}))"
            );
            vault.write::<_, Error>(|sql| Ok(sql.execute_batch(&script)?))?;
            actor.with(|world| world.succeeded.push("write"));
        }
        if actor.pick(25) == 0 {
            vault.erase()?
        } else {
            vault.close()
        }
        Ok(())
    };
    let result: Result<(), Error> = session();
    let (is_in_doubt, has_lost_heads) =
        actor.with(|it| (it.oracle.in_doubt.contains(&account(user)), it.oracle.has_lost_heads));
    match result {
        Ok(())
        | Err(Error::Superseded | Error::InDoubt | Error::Unavailable(_) | Error::Erased) => {}
        Err(Error::Corrupt(_)) if is_in_doubt => {}
        // No database is made beside files that no head accounts for.
        Err(Error::Rollback(_)) if has_lost_heads => {}
        Err(error) => panic!("{user} was told: {error}"),
    }
}

/// What a login finds now. `None` if it is refused.
pub(crate) fn read(actor: &Actor, user: &str) -> Option<Writes> {
    log_in(actor, user).ok()?.map(|(_, instance)| instance.writes.lock().unwrap().clone())
}

fn log_in(actor: &Actor, user: &str) -> Result<Option<(Vault, Instance)>, Error> {
    let (quoter, chain) = actor
        .with(|world| (read_text(&world.deployment.quoter_file()).unwrap(), world.chain_of(user)));
    let (key, token, account) = (Arc::new(Key::generate()), Secret::random(), account(user));
    let evidence = Quoter::simulated(&quoter, Enclave::measured(CODE))
        .unwrap()
        .evidence(key.public())
        .unwrap();
    let mut instance = Instance {
        actor: actor.clone(),
        key,
        token,
        account,
        generation: Generation::FIRST,
        writes: Arc::default(),
    };
    instance.ask(Request::Join {
        lease: instance.token.digest(),
        app: instance.account.app.clone(),
        evidence: evidence.into(),
    })?;
    let Reply::Opened(opened) = instance.leased(Call::Open { chain })? else { return Ok(None) };
    let standby_proto::authority::Opened { head, vault_secrets, generation, terms, .. } = *opened;
    instance.generation = generation;
    let expected = actor
        .with(|world| head.root().map(|root| world.oracle.contents[&root.blob].clone()))
        .unwrap_or_default();
    *instance.writes.lock().unwrap() = expected.clone();

    let (Account { app, user }, role) =
        (instance.account.clone(), "customer".parse::<standby_proto::Role>().unwrap());
    let (blobs, heads) = (Box::new(instance.clone()), Box::new(instance.clone()));
    let migrations = &["CREATE TABLE t(id INTEGER PRIMARY KEY, pad)"];
    let setup = Setup {
        app,
        user,
        roles: vec![role.clone()],
        secrets: vault_secrets,
        terms,
        migrations,
        blobs,
        heads,
    };
    let (mut vault, _) = Vault::open(setup, head, &role, &[1; 32].into(), None)?;
    let found: Writes = vault.read::<_, Error>(|sql| {
        Ok(sql
            .prepare("SELECT id FROM t")?
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?)
    })?;
    assert_eq!(found, expected);
    Ok(Some((vault, instance)))
}

impl Instance {
    fn call<T>(&self, effect: impl Fn(&mut World) -> T + Send + 'static) -> Result<T, Unavailable> {
        self.actor.call(effect).map_err(|_| Unavailable("no answer".into()))
    }

    fn ask(&self, request: Request) -> Result<Reply, Unavailable> {
        let key = self.key.clone();
        self.call(move |world| world.answer(key.public(), request.clone()))?
            .map_err(|it| Unavailable(it.message))
    }

    fn leased(&self, call: Call) -> Result<Reply, Unavailable> {
        self.ask(Request::Leased { lease: self.token.digest(), call })
    }

    fn path(&self, blob: BlobId) -> String {
        layout::blob_path(&self.account, self.generation, blob)
    }

    fn files(&self) -> Result<Vec<(Generation, Option<BlobId>, String)>, Unavailable> {
        let home = format!("{}/", self.account);
        let paths = self.call(move |world| world.store.under(&home))?.0.into_keys();
        Ok(paths
            .filter_map(|path| {
                layout::parse(&path).and_then(|it| Some((it.generation()?, it.blob, path.clone())))
            })
            .collect())
    }
}

impl Blobs for Instance {
    fn twin(&self) -> Box<dyn Blobs> {
        Box::new(self.clone())
    }

    fn get(&mut self, blob: BlobId, offset: u32, len: u32) -> Result<Option<Vec<u8>>, Unavailable> {
        let path = self.path(blob);
        let found = self.call(move |world| world.store.0.get(&path).cloned())?;
        Ok(found.map(|(bytes, _)| {
            bytes[offset as usize..bytes.len().min((offset + len) as usize)].to_vec()
        }))
    }

    fn put(&mut self, blob: BlobId, bytes: Vec<u8>) -> Result<(), Unavailable> {
        if ends_in_root(&bytes) {
            self.actor.with(|world| {
                world.oracle.contents.insert(blob, self.writes.lock().unwrap().clone())
            });
        }
        let (path, bytes) = (self.path(blob), Arc::new(bytes));
        self.call(move |world| _ = world.store.0.insert(path.clone(), (bytes.clone(), world.now)))
    }

    fn list(&mut self) -> Result<Vec<BlobId>, Unavailable> {
        let shown = |(generation, blob, _): (Generation, _, _)| match generation
            .cmp(&self.generation)
        {
            std::cmp::Ordering::Less => None,
            std::cmp::Ordering::Equal => blob,
            std::cmp::Ordering::Greater => {
                Some(BlobId { epoch: generation.0, version: u64::MAX, writer: [0; 16], part: 0 })
            }
        };
        Ok(self.files()?.into_iter().filter_map(shown).collect())
    }

    fn delete(&mut self, blobs: Vec<BlobId>) -> Result<(), Unavailable> {
        let paths = Vec::from_iter(blobs.into_iter().map(|blob| self.path(blob)));
        self.actor.post(move |world| world.delete(&paths));
        Ok(())
    }

    fn erase(&mut self, blobs: Vec<BlobId>) -> Result<(), Unavailable> {
        let locate = || match self.ask(Request::Locate(self.token.clone()))? {
            Reply::Located(found) => Ok(found),
            _ => panic!(),
        };
        let found = locate()?;
        let below = self
            .files()?
            .into_iter()
            .filter(|(generation, ..)| Some(*generation) < found.erased_below);
        let paths = Vec::from_iter(
            below.map(|(.., path)| path).chain(blobs.into_iter().map(|blob| self.path(blob))),
        );
        let stone = layout::gravestone(&self.account, found.erased.unwrap());
        self.call(move |world| {
            _ = world.store.0.insert(stone.clone(), (Arc::default(), world.now))
        })?;
        assert!(locate()?.erased >= found.erased);
        self.call(move |world| world.delete(&paths))
    }
}

impl Heads for Instance {
    fn read(&mut self) -> Result<Head, Unavailable> {
        let Reply::Head(head) = self.leased(Call::ReadHead)? else { panic!() };
        Ok(head)
    }

    fn swap(&mut self, expected: Head, new: Head, bytes: u64) -> Result<Swap, Unavailable> {
        Ok(match self.leased(Call::Commit { expected, new, bytes })? {
            Reply::Swapped { may_delete } => Swap::Done { may_delete },
            _ => Swap::Lost,
        })
    }
}
