//! The fuzz targets that run whole commands, on a single file or on a private copy of a fixture.

use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    process,
    sync::LazyLock,
};

use crate::cli;

/// This process's scratch folder. `fuzz/run` sets `TMPDIR` to a folder that it removes afterwards.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = env::temp_dir().join(format!("fuzz-{}", process::id()));
    fs::create_dir_all(&folder).expect("$TMPDIR can be written");
    folder
});

/// Runs `command` in this process, with `path` as its last argument.
fn run(command: &str, path: &Path) {
    let words = ["pgstrata", "--jobs=1"].into_iter().chain(command.split(' '));
    cli::run_with(words.map(OsString::from).chain([path.into()]));
}

/// Reads the input as the file of a table or an index.
pub fn pages(input: &[u8]) {
    let path = FOLDER.join("relation");
    fs::write(&path, input).expect("$TMPDIR can be written");
    for command in ["page --hex", "bloat --map", "check", "rows --all --carve --columns int4,text"]
    {
        run(command, &path);
    }
}

/// Reads the input as a tar of a cluster, compressed or not.
pub fn archives(input: &[u8]) {
    let path = FOLDER.join("archive");
    fs::write(&path, input).expect("$TMPDIR can be written");
    run("check -D", &path);
}

/// Applies the input as a list of edits to a cluster's catalogs, and runs a command on the cluster.
pub fn catalogs(input: &[u8]) {
    static COPY: LazyLock<FixtureCopy> = LazyLock::new(|| {
        let is_catalog = |name: &str| name.parse().is_ok_and(|filenode: u32| filenode < 16384);
        FixtureCopy::unpack("check-16", &["global", "base/16384"], is_catalog)
    });
    COPY.edit_and_run(input, &["ls -D", "bloat -D", "check -D", "rows documents --format sql -D"]);
}

/// Applies the input as a list of edits to undo logs and their checkpoint file, and runs a command
/// on the cluster.
pub fn undo(input: &[u8]) {
    static COPY: LazyLock<FixtureCopy> =
        LazyLock::new(|| FixtureCopy::unpack("z12-tpd", &["base/undo", "pg_undo"], |_| true));
    let commands =
        ["undo dump --hex -D", "undo stats -D", "check tpd_open -D", "history tpd_open 1,1 -D"];
    COPY.edit_and_run(input, &commands);
}

/// An unpacked fixture whose files may be edited.
struct FixtureCopy {
    pgdata: PathBuf,
    /// The files that may be edited, each with its original bytes, less any zeros at the end.
    files: Vec<(PathBuf, Vec<u8>)>,
}

impl FixtureCopy {
    /// Only the files in `folders` whose names are wanted will be edited.
    fn unpack(name: &str, folders: &[&str], is_wanted: impl Fn(&str) -> bool) -> Self {
        let unpack = || {
            let archive = format!("{}/fixtures/{name}.tar.zst", env!("CARGO_MANIFEST_DIR"));
            tar::Archive::new(zstd::Decoder::new(File::open(archive)?)?).unpack(&*FOLDER)?;
            let (pgdata, mut files) = (FOLDER.join(name).join("pgdata"), Vec::new());
            for entry in
                folders.iter().flat_map(|folder| fs::read_dir(pgdata.join(folder))).flatten()
            {
                let entry = entry?;
                let mut bytes = fs::read(entry.path())?;
                bytes
                    .truncate(bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
                if is_wanted(&entry.file_name().to_string_lossy()) && !bytes.is_empty() {
                    files.push((entry.path(), bytes));
                }
            }
            files.sort();
            io::Result::Ok(Self { pgdata, files })
        };
        unpack().expect("the fixture can be unpacked")
    }

    /// Edits the files, runs one of `commands`, and restores the files. The first byte of `input`
    /// chooses the command. Each edit is five bytes: the file, three bytes of offset, and the new
    /// byte.
    fn edit_and_run(&self, input: &[u8], commands: &[&str]) {
        let [command, edits @ ..] = input else { return };
        let apply = |is_undoing: bool| {
            for &[file, low, middle, high, byte] in edits.as_chunks().0 {
                let (path, bytes) = &self.files[usize::from(file) % self.files.len()];
                let offset = u32::from_le_bytes([low, middle, high, 0]) as usize % bytes.len();
                let byte = if is_undoing { bytes[offset] } else { byte };
                let file = File::options().write(true).open(path);
                file.and_then(|file| file.write_all_at(&[byte], offset as u64))
                    .expect("the copy can be written");
            }
        };
        apply(false);
        run(commands[usize::from(*command) % commands.len()], &self.pgdata);
        apply(true);
    }
}
