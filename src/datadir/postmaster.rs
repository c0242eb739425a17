//! Whether a server is running in a data directory. From a container, or under another mount, the
//! path and the process id in `postmaster.pid` mean nothing, so other signs are tried too.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::Path,
    thread,
    time::{Duration, SystemTime},
};

use rustix::{io::Errno, process};

use crate::source::Source;

/// A server that is writing flushes its WAL at least every `wal_writer_delay`, 200 ms by default.
const MAX_WAL_PAUSE: Duration = Duration::from_millis(500);

/// From PostgreSQL 13, the shared memory key is the directory's inode, or the next free key after
/// it. This is how far after the inode a key may be.
const KEYS_TRIED: u32 = 16;

/// Whether a server is running in a data directory, or did run there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Postmaster {
    Running,
    /// A server ran in this same directory, and has ended.
    Gone,
    /// Nothing shows that a server ever ran here, so the directory may be a copy.
    Elsewhere,
}

/// The lines of `postmaster.pid` that matter here.
struct PidFile<'a> {
    pid: Option<process::Pid>,
    data_directory: &'a str,
    /// The key and the id of its System V shared memory.
    shmem: Option<(&'a str, &'a str)>,
}

impl<'a> PidFile<'a> {
    fn parse(text: &'a str) -> Self {
        let line = |nth| text.lines().nth(nth).unwrap_or_default();
        let mut shmem = line(6).split_whitespace();
        Self {
            // A single-user backend writes its pid negated.
            pid: line(0).trim_start_matches('-').parse().ok().and_then(process::Pid::from_raw),
            data_directory: line(1),
            shmem: shmem.next().zip(shmem.next()),
        }
    }

    /// The shared memory's key in the form that /proc/sysvipc/shm shows, and its id.
    fn shmem_key(&self) -> Option<(i32, &'a str)> {
        self.shmem.and_then(|(key, id)| Some((key.parse::<u64>().ok()? as i32, id)))
    }
}

impl Postmaster {
    /// Looks at `postmaster.pid`, shared memory, processes and the WAL. It may wait half a second.
    pub fn of(source: &dyn Source) -> Self {
        if source.server().is_some() {
            return Self::Running;
        }
        let Ok(file) = source.read_up_to("postmaster.pid", 8192) else {
            // A postmaster removes postmaster.pid when it exits, but never postmaster.opts.
            let has_ended = !source.exists("postmaster.pid") && source.exists("postmaster.opts");
            return if has_ended { Self::Gone } else { Self::Elsewhere };
        };
        let Some((here, id)) =
            source.local_path("").and_then(|path| Some((path.clone(), id_of(&path)?)))
        else {
            return Self::Elsewhere;
        };
        let text = String::from_utf8_lossy(&file);
        let file = PidFile::parse(&text);
        let has_same_path = id_of(Path::new(file.data_directory)) == Some(id);
        let has_same_inode = file
            .shmem_key()
            .is_some_and(|(key, _)| key.cast_unsigned().wrapping_sub(id.1 as u32) < KEYS_TRIED);
        let is_same = has_same_path || has_same_inode;
        let is_running = match attached_processes(&file).filter(|_| is_same) {
            Some(count) => count > 0,
            None => {
                has_same_path && is_hidden_but_alive(&file)
                    || has_backend_in(id)
                    || is_writing_wal(&here)
            }
        };
        match (is_running, is_same) {
            (true, _) => Self::Running,
            (false, true) => Self::Gone,
            (false, false) => Self::Elsewhere,
        }
    }
}

/// The device and the inode, which are the same under any mount.
fn id_of(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

/// How many processes are attached to the shared memory, which is the test in the server's
/// `PGSharedMemoryIsInUse`. `None` if the shared memory is not in this namespace.
fn attached_processes(file: &PidFile) -> Option<u32> {
    let ((key, id), table) = (file.shmem_key()?, fs::read_to_string("/proc/sysvipc/shm").ok()?);
    table.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [own_key, own_id, _, _, _, _, nattch, ..] if own_key.parse() == Ok(key) && own_id == id => {
            nattch.parse().ok()
        }
        _ => None,
    })
}

/// Whether the pid is alive but its working directory cannot be seen. A visible process is left to
/// [`has_backend_in`], because pids are reused after a reboot.
fn is_hidden_but_alive(file: &PidFile) -> bool {
    file.pid.is_some_and(|pid| {
        id_of(Path::new(&format!("/proc/{}/cwd", pid.as_raw_pid()))).is_none()
            && process::test_kill_process(pid) != Err(Errno::SRCH)
    })
}

/// Whether a PostgreSQL process has `directory` as its working directory, as all of a server's do.
fn has_backend_in(directory: (u64, u64)) -> bool {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.path());
    processes.filter(|process| id_of(&process.join("cwd")) == Some(directory)).any(|process| {
        let name = fs::read_to_string(process.join("comm")).unwrap_or_default();
        name.contains("postgres") || name.contains("postmaster")
    })
}

/// Whether a file in pg_wal changes now, which is the only sign of a server in another container.
/// It waits only if the WAL was just written.
fn is_writing_wal(directory: &Path) -> bool {
    let last_write = || {
        let entries = fs::read_dir(directory.join("pg_wal")).ok()?.flatten();
        entries.filter_map(|entry| entry.metadata().and_then(|file| file.modified()).ok()).max()
    };
    let Some(before) = last_write() else { return false };
    let is_recent =
        || SystemTime::now().duration_since(before).is_ok_and(|age| age < MAX_WAL_PAUSE);
    while is_recent() && last_write() == Some(before) {
        thread::sleep(Duration::from_millis(10));
    }
    last_write() != Some(before)
}
