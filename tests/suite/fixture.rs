//! A private copy of a fixture, to read and to damage.

use std::{
    env,
    fs::{self, File},
    ops::RangeInclusive,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    thread,
};

use serde_json::Value;
use tempfile::TempDir;

use crate::{
    run::{self, Outcome, find, text},
    support::{capture::Recipe, server::Installation, zheap_crash::ZheapCrash},
};

pub const MAJORS: RangeInclusive<u32> = 12..=19;
pub const BLOCK: u64 = 8192;

pub struct Fixture {
    pub name: String,
    folder: TempDir,
}

pub fn archive(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("fixtures/{name}.tar.zst"))
}

impl Fixture {
    pub fn unpack(name: &str) -> Self {
        let fixture = Self::empty(name);
        tar::Archive::new(zstd::Decoder::new(File::open(archive(name)).unwrap()).unwrap())
            .unpack(&fixture.folder)
            .unwrap();
        fixture
    }

    /// A fixture that a server makes here and now.
    pub fn capture(recipe: &Recipe, installation: &Installation) -> Self {
        let fixture = Self::empty(&format!("{}-{}", recipe.name, installation.major));
        recipe.capture(installation, &fixture.root());
        fixture
    }

    /// The crash of a zheap server, here and now. `None` if the server failed before the kill.
    pub fn crash(crash: &ZheapCrash, installation: &Installation) -> Option<Self> {
        let fixture = Self::empty(&format!("z{}-crash-{}", installation.major, crash.seed));
        crash.capture(installation, &fixture.root()).map(|_| fixture)
    }

    /// Every test that unpacks a fixture thereby has a space and an accent in its paths.
    fn empty(name: &str) -> Self {
        println!("fixture {name}");
        Self {
            name: name.into(),
            folder: tempfile::Builder::new().prefix("pgstrata café ").tempdir().unwrap(),
        }
    }

    /// A place for a test's own files.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn root(&self) -> PathBuf {
        self.scratch(&self.name)
    }

    pub fn pgdata(&self) -> PathBuf {
        self.root().join("pgdata")
    }

    pub fn text(&self, arguments: &[&str]) -> Outcome {
        run::on(self.pgdata(), arguments)
    }

    pub fn json(&self, arguments: &[&str]) -> Outcome {
        run::json_on(self.pgdata(), arguments)
    }

    pub fn answer_text(&self, file: &str) -> String {
        fs::read_to_string(self.root().join("answers").join(file))
            .unwrap_or_else(|error| panic!("{file}: {error}"))
    }

    pub fn answer(&self, question: &str) -> Value {
        serde_json::from_str(&self.answer_text(&format!("{question}.json"))).unwrap()
    }

    /// An answer that is a list, which must not be empty.
    pub fn answers(&self, question: &str) -> Vec<Value> {
        let Value::Array(answers) = self.answer(question) else {
            panic!("{question} is not a list")
        };
        assert!(!answers.is_empty(), "{question} is empty");
        answers
    }

    /// The first file of a relation, by the server's word.
    pub fn file_of(&self, name: &str) -> PathBuf {
        self.pgdata().join(text(&find(&self.answers("relations"), "name", name)["path"]))
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        if thread::panicking() && env::var_os("PGSTRATA_TEST_KEEP").is_some() {
            println!("kept {}", self.root().display());
            self.folder.disable_cleanup(true);
        }
    }
}

pub fn overwrite(path: &Path, offset: u64, bytes: &[u8]) {
    File::options().write(true).open(path).unwrap().write_all_at(bytes, offset).unwrap();
}

pub fn flip_bit(path: &Path, offset: u64) {
    overwrite(path, offset, &[fs::read(path).unwrap()[offset as usize] ^ 1]);
}

pub fn truncate(path: &Path, len: u64) {
    File::options().write(true).open(path).unwrap().set_len(len).unwrap();
}

/// The path with something added to its last part, such as `_fsm`.
pub fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    format!("{}{suffix}", path.display()).into()
}
