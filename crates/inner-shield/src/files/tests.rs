use std::{collections::BTreeMap, fs};

use tempfile::TempDir;
use walkdir::WalkDir;

use super::*;
use crate::{console::Console, testing::InMemory};

struct Session {
    files: Files,
    backing: Arc<InMemory>,
    _home: TempDir,
}

impl Session {
    fn on(backing: &Arc<InMemory>, max_data: u64) -> Result<Self, Trouble> {
        let _home = tempfile::tempdir().unwrap();
        let home = _home.path().canonicalize().unwrap().display().to_string();
        let places = Places { here: String::new(), home };
        [places.data(), places.dir()].iter().for_each(|dir| fs::create_dir(dir).unwrap());
        let notices = Console::create(&places.console()).unwrap().notices();
        let files = Files::new(&places, max_data, backing.clone(), notices);
        files.load(&locked(&backing.db))?;
        Ok(Self { files, backing: backing.clone(), _home })
    }

    fn new(max_data: u64) -> Self {
        Self::on(&InMemory::new(), max_data).unwrap()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.files.data.join(name)
    }

    fn open(&self, name: &str, how: Opening) -> io::Result<File> {
        let path = self.path(name);
        self.files.open(&path, how, || {
            File::options().write(true).create(true).truncate(how.truncates).open(&path)
        })
    }

    fn write(&self, name: &str, at: u64, bytes: &[u8]) -> io::Result<()> {
        let file = self.open(name, Opening::default())?;
        self.files.write(
            &file,
            name.as_ref(),
            Writing { at: Some(at), ..Writing::default() },
            bytes,
        )
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let (from, to) = (self.path(from), self.path(to));
        self.files.rename(&from, &to, || fs::rename(&from, &to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.files.remove(&self.path(name), || fs::remove_file(self.path(name)))
    }

    fn contents(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let all =
            WalkDir::new(&self.files.data).into_iter().map(|entry| entry.unwrap().into_path());
        all.map(|path| (path.strip_prefix(&self.files.data).unwrap().into(), fs::read(&path).ok()))
            .collect()
    }

    /// What a login would find, if this session were killed now.
    fn next(&self) -> Self {
        Self::on(&self.backing, u64::MAX / 2).unwrap()
    }
}

#[test]
fn after_any_commit_the_next_session_finds_the_same_files() {
    for seed in 0..40 {
        let (mut random, mut session) = (fastrand::Rng::with_seed(seed), Session::new(1 << 30));
        for step in 0..120 {
            let mut pick = || random.choice(["a", "b", "d", "d/a", "d/b", "e", "e/a"]).unwrap();
            let (name, other) = (pick(), pick());
            // At and around the ends of pieces.
            let mut place = || (random.u64(0..4) * 4000 + random.u64(0..5)).saturating_sub(2);
            let (at, len) = (place(), place());
            let bytes = vec![step as u8; len as usize];
            let opened =
                |truncates, is_stream| session.open(name, Opening { truncates, is_stream });
            let has_committed = match random.u8(0..10) {
                0 | 1 => session.write(name, at, &bytes).map(|()| false),
                2 => opened(true, false).map(|_| false),
                3 => opened(false, true)
                    .and_then(|file| file.write_all_at(&bytes, at))
                    .map(|()| false),
                4 => opened(false, false)
                    .and_then(|it| session.files.resize(&it, name.as_ref(), at))
                    .map(|()| false),
                5 => fs::create_dir(session.path(name)).map(|()| false),
                6 => session.rename(name, other).map(|()| name != other),
                7 => session.remove(name).map(|()| true),
                _ => Ok(session.files.sync().map(|()| true).unwrap()),
            };
            if has_committed.unwrap_or(false) {
                let next = session.next();
                assert!(next.contents() == session.contents(), "seed {seed}, step {step}");
                if random.u8(0..4) == 0 {
                    session = next;
                }
            }
        }
    }
}

#[test]
fn a_commit_writes_only_the_pieces_that_changed_and_a_rename_none() {
    let session = Session::new(1 << 30);
    session.write("log", 0, &vec![1; 1 << 20]).and(session.files.sync()).unwrap();
    let rows_of = |change: &dyn Fn() -> io::Result<()>| {
        let before = session.backing.rows_changed();
        change().and(session.files.sync()).unwrap();
        session.backing.rows_changed() - before
    };
    assert_eq!(rows_of(&|| session.write("log", 1 << 20, b"more")), 1);
    assert_eq!(rows_of(&|| session.write("log", 0, &[1; 9000])), 0);
    let stream = session.open("log", Opening { truncates: false, is_stream: true }).unwrap();
    assert_eq!(rows_of(&|| stream.write_all_at(b"two", 3999)), 2);
    assert_eq!(rows_of(&|| session.rename("log", "old")), 1);
}

#[test]
fn a_full_directory_refuses_a_write_whole_and_leaves_room_to_delete() {
    let session = Session::new(80_000);
    session.write("db", 0, &[1; 70_000]).unwrap();
    assert_eq!(session.write("db", 69_000, &[2; 2000]).unwrap_err().kind(), ErrorKind::StorageFull);
    assert_eq!(fs::read(session.path("db")).unwrap(), [1; 70_000]);
    session.write("db", 70_000, b"DEL key").and(session.write("journal", 0, &[3; 9000])).unwrap();
    assert!(session.write("journal", 9000, &[3; 1000]).is_err());
    session.files.sync().unwrap();
    let kept = session.contents();

    let stream = session.open("new", Opening { truncates: false, is_stream: true }).unwrap();
    stream.write_all_at(&[4; 90_000], 0).unwrap();
    assert!(session.files.sync().is_err() && session.rename("new", "db").is_err());
    session.remove("new").unwrap();
    assert!(session.contents() == kept && session.next().contents() == kept);
    assert!(Session::on(&session.backing, 70_000).is_err());
}

#[test]
fn nothing_is_written_outside_by_the_program_or_by_uploaded_rows() {
    let session = Session::new(1 << 20);
    for name in ["../escape", "/tmp/escape", "../dir/../../escape"] {
        let refusal = session.open(name, Opening::default()).unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::ReadOnlyFilesystem, "{name}");
    }
    session.open("../dir/scratch", Opening::default()).unwrap();
    for rows in [
        "INSERT INTO files VALUES (1, CAST('../escape' AS BLOB), 33188)",
        "INSERT INTO files VALUES (1, CAST('/tmp/escape' AS BLOB), 33188)",
        "INSERT INTO files VALUES (1, x'61', 33188); INSERT INTO pieces VALUES ((1 << 32) + 1, x'61')",
    ] {
        let backing = InMemory::new();
        locked(&backing.db).execute_batch(rows).unwrap();
        assert!(matches!(Session::on(&backing, 1 << 20), Err(Trouble::Files(_))), "{rows}");
    }
}

#[test]
fn a_compaction_commits_nothing_until_it_ends_and_a_failed_one_is_not_due_again() {
    let session = Session::new(4 << 20);
    session.write("log", 0, &vec![1; 3 << 20]).and(session.files.sync()).unwrap();
    assert!(session.files.is_wasteful());
    let before = session.contents();
    session.files.begin_compaction(|_| Ok(())).unwrap();
    session.write("dump", 0, &vec![2; 2 << 20]).and(session.files.sync()).unwrap();
    let killed = Session::on(&session.backing, 4 << 20).unwrap();
    assert!(killed.contents() == before && !killed.files.is_wasteful());

    session.files.end_compaction(|data| fs::rename(data.join("dump"), data.join("log"))).unwrap();
    assert_eq!(fs::read(session.next().path("log")).unwrap(), vec![2; 2 << 20]);
    assert_eq!(session.next().contents().len(), 2);
}
