//! Where a program finds things, and the command that starts it.

use std::path::{Path, PathBuf};

use standby_shield::{
    DATA_VARIABLE, HERE_VARIABLE, PATH, Placeholder, Program, TEXT_VARIABLE, Template, Values,
};

/// What `{port}` stands for. It is no port of the host's, so every program can have the same.
pub(crate) const PORT: u16 = 8000;

pub struct Places {
    /// The directory of the program's file.
    pub here: String,
    /// An empty directory in memory, for this instance alone. Its path has no link in it.
    pub home: String,
}

impl Places {
    /// The executable as the file names it, and its arguments.
    pub fn command(&self, program: &Program) -> Vec<String> {
        program.main.command.iter().filter_map(|word| self.fill(word)).collect()
    }

    /// What the process must start with. The shield adds the variables that hold a secret or a name.
    pub fn environment(&self, program: &Program) -> Vec<(String, String)> {
        let own = [
            ("PATH", PATH),
            ("TMPDIR", &self.dir().to_string_lossy()),
            (TEXT_VARIABLE, program.text()),
            (HERE_VARIABLE, &self.here),
            (DATA_VARIABLE, &self.home),
        ]
        .map(|(name, text)| (name.to_owned(), text.to_owned()));
        let given = program.main.env.iter();
        let given = given.filter_map(|(name, text)| Some((name.clone(), self.fill(text)?)));
        own.into_iter().chain(given).collect()
    }

    /// `None` if it needs more than places.
    pub fn fill(&self, text: &Template) -> Option<String> {
        let values = self.values();
        text.placeholders().all(|it| values.contains_key(it)).then(|| text.fill(|it| &values[it]))
    }

    pub(crate) fn values(&self) -> Values {
        let text = |path: PathBuf| path.display().to_string();
        Values::from([
            (Placeholder::Port, PORT.to_string()),
            (Placeholder::Socket, text(self.dir().join("socket"))),
            (Placeholder::Dir, text(self.dir())),
            (Placeholder::Data, text(self.data())),
            (Placeholder::Here, self.here.clone()),
        ])
    }

    pub(crate) fn data(&self) -> PathBuf {
        self.within("data")
    }

    pub(crate) fn dir(&self) -> PathBuf {
        self.within("dir")
    }

    pub(crate) fn console(&self) -> PathBuf {
        self.within("console")
    }

    pub(crate) fn within(&self, name: &str) -> PathBuf {
        Path::new(&self.home).join(name)
    }
}
