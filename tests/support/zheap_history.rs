//! A seeded history of zheap tables. More sessions write to each page than a page has transaction slots.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

use postgres::Client;

use super::{server::Server, weighted};

/// More than the 16 slots of the largest build that is tested.
const SESSIONS: u32 = 24;

/// An update stays in place after it has taken a TPD slot only in a table of over 200 blocks, like `large`.
const SCHEMA: &str = "
    SET default_table_access_method = zheap;
    CREATE FUNCTION noise(seed int, len int) RETURNS text LANGUAGE sql AS $$
        SELECT string_agg(md5((seed + g % 70)::text), '') FROM generate_series(0, len / 32) g $$;
    CREATE TABLE small (id int PRIMARY KEY, n int, tag int, note text) WITH (fillfactor = 80);
    CREATE INDEX ON small (tag);
    INSERT INTO small SELECT g, 0, g % 9, repeat('s', g % 30) FROM generate_series(0, 479) g;
    CREATE TABLE large (id int PRIMARY KEY, n int, tag int, note text) WITH (fillfactor = 70);
    INSERT INTO large SELECT g, 0, 0, repeat('l', g % 30) FROM generate_series(0, 479) g;
    ALTER TABLE large SET (fillfactor = 10);
    INSERT INTO large SELECT -g, 0, 0, repeat('.', 500) FROM generate_series(1, 205) g;
    ALTER TABLE large RESET (fillfactor);
    CREATE TABLE docs (id int PRIMARY KEY, n int, body text);
    ALTER TABLE docs ALTER body SET STORAGE external;
    INSERT INTO docs SELECT g, 0, noise(g % 3, g * 150) FROM generate_series(0, 23) g;
    CREATE TABLE loose (a int, b text);
    INSERT INTO loose SELECT g, 'row ' || g FROM generate_series(0, 239) g;
    CREATE TABLE queue (id serial PRIMARY KEY, pad text);
    CREATE TABLE shifting (id int PRIMARY KEY, note text);
    CREATE TABLE undone (id int PRIMARY KEY, note text);
    INSERT INTO undone SELECT g, 'kept' FROM generate_series(1, 900) g;
    CREATE TABLE halted (id int PRIMARY KEY, note text);
    INSERT INTO halted TABLE undone;
    CREATE TABLE plain (id int, n int) USING heap;";

/// What any session may run, each with its weight. `:n` is a number below 480 that only this session gets,
/// `:m` is any such number, `:k` is a digit, and `:t` is `small` or `large`.
const ROW_CHANGES: [(u32, &str); 17] = [
    (30, "UPDATE :t SET n = n + 1 WHERE id = :n"),
    (8, "UPDATE :t SET n = n + 1 WHERE id % 96 = :n % 96 AND id >= 0"),
    (12, "UPDATE :t SET note = repeat('u', :k * :k * 3) WHERE id = :n"),
    (3, "UPDATE :t SET note = NULL WHERE id = :n"),
    (6, "UPDATE small SET tag = :k WHERE id = :n"),
    (6, "DELETE FROM :t WHERE id = :n"),
    (6, "INSERT INTO :t VALUES (:n, :k, :k, 'again') ON CONFLICT (id) DO UPDATE SET n = -1"),
    (3, "SELECT FROM :t WHERE id = :n FOR UPDATE"),
    (2, "SELECT FROM :t WHERE id = :m FOR KEY SHARE"),
    (2, "INSERT INTO docs VALUES (:n, 0, noise(:k % 3, :k * 500)) ON CONFLICT DO NOTHING"),
    (2, "UPDATE docs SET body = noise(:k % 3, :k * 600) WHERE id = :n % 24"),
    (2, "UPDATE docs SET n = n + 1 WHERE id = :n % 24"),
    (1, "DELETE FROM docs WHERE id = :n % 48"),
    (4, "UPDATE loose SET b = repeat(':k', :k * 4) WHERE a = :n"),
    (2, "DELETE FROM loose WHERE a = :n"),
    (3, "INSERT INTO loose SELECT :n, NULL FROM generate_series(0, :k % 3)"),
    (1, "INSERT INTO plain VALUES (:n, :k)"),
];

/// What only the session without an open transaction runs.
const UPKEEP: [(u32, &str); 11] = [
    (4, "INSERT INTO queue (pad) SELECT repeat('q', 200) FROM generate_series(1, :k * 5)"),
    (4, "COPY queue (pad) FROM PROGRAM 'seq :m'"),
    (4, "DELETE FROM queue WHERE id % 3 = :k % 3"),
    (3, "VACUUM queue"),
    (3, "VACUUM (TRUNCATE false) small, large, docs, loose"),
    (3, "COMMIT PREPARED 'p0'"),
    (3, "COMMIT PREPARED 'p1'"),
    (1, "ROLLBACK PREPARED 'p0'"),
    (
        3,
        "INSERT INTO shifting SELECT g, g FROM generate_series(:m, :m + 9) g ON CONFLICT DO NOTHING",
    ),
    (1, "TRUNCATE shifting"),
    (1, "VACUUM FULL shifting"),
];

/// One session, with the random choices of its statements.
struct ZheapSession {
    client: Client,
    random: fastrand::Rng,
    number: u32,
    is_open: bool,
}

impl ZheapSession {
    fn choose(&mut self, statements: &[(u32, &str)]) -> String {
        let random = &mut self.random;
        let template = weighted::choose(random, statements.iter());
        let own = random.u32(..480 / SESSIONS) * SESSIONS + self.number;
        (template.replace(":n", &own.to_string()).replace(":m", &random.u32(..480).to_string()))
            .replace(":k", &random.u32(..10).to_string())
            .replace(":t", ["small", "large"][random.usize(..2)])
    }

    /// Runs a statement, which may fail on another session's lock. Returns false once the server is gone.
    fn step(&mut self, may_commit: bool) -> bool {
        let change = self.choose(&ROW_CHANGES);
        let (statement, stays_open) = match self.random.u32(..30) {
            0..=9 if self.number == 0 => (self.choose(&UPKEEP), false),
            _ if self.number == 0 => (change, false),
            _ if !self.is_open => (format!("BEGIN; {change}"), true),
            0..=2 | 4 if !may_commit => (change, true),
            0..=2 => ("COMMIT".into(), false),
            3 => ("ROLLBACK".into(), false),
            4 if self.number.is_multiple_of(4) => {
                (format!("PREPARE TRANSACTION 'p{}'", self.random.u32(..2)), false)
            }
            5..=7 => (format!("SAVEPOINT s; {change}; ROLLBACK TO s"), true),
            8 | 9 => (format!("SAVEPOINT s; {change}; RELEASE s"), true),
            10 => (format!("SAVEPOINT s; {change}"), true),
            _ => (change, true),
        };
        let is_done = self.client.batch_execute(&statement).is_ok();
        self.is_open = is_done && stays_open;
        is_done || self.client.batch_execute("ROLLBACK").is_ok()
    }
}

pub struct ZheapHistory {
    random: fastrand::Rng,
    /// The first never has an open transaction.
    sessions: Vec<ZheapSession>,
    /// The sessions that hold up a rollback.
    held: Vec<Client>,
}

impl ZheapHistory {
    /// Creates and fills the tables, in the database `postgres`.
    pub fn begin(server: &Server, seed: u64) -> Self {
        server.connect("postgres").batch_execute(SCHEMA).unwrap();
        let mut random = fastrand::Rng::with_seed(seed);
        let session = |number| {
            let mut client = server.connect("postgres");
            // A session must not wait for another, which the same thread drives.
            client.batch_execute("SET lock_timeout = '5ms'").unwrap();
            ZheapSession { client, random: random.fork(), number, is_open: false }
        };
        Self { sessions: (0..SESSIONS).map(session).collect(), random, held: Vec::new() }
    }

    /// Runs `count` statements, one at a time.
    pub fn run(&mut self, count: u32) {
        for _ in 0..count {
            let nth = self.random.usize(..self.sessions.len() * 5 / 4);
            let nth = if nth < self.sessions.len() { nth } else { 0 };
            assert!(self.sessions[nth].step(true), "the server ended session {nth}");
        }
    }

    /// Runs the sessions with transactions at once for `duration`, and on until `event` is over.
    pub fn run_at_once(&mut self, duration: Duration, may_commit: bool, event: impl FnOnce()) {
        let is_over = &AtomicBool::new(false);
        thread::scope(|scope| {
            for session in &mut self.sessions[1..] {
                scope.spawn(move || while !is_over.load(Relaxed) && session.step(may_commit) {});
            }
            thread::sleep(duration);
            event();
            is_over.store(true, Relaxed);
        });
    }

    /// Commits every transaction that is open or prepared.
    pub fn commit_all(&mut self) {
        for session in &mut self.sessions {
            session.client.batch_execute("COMMIT").unwrap();
            session.is_open = false;
        }
        for gid in ["p0", "p1"] {
            let _ = self.sessions[0].client.batch_execute(&format!("COMMIT PREPARED '{gid}'"));
        }
    }

    /// Leaves a rollback half done: an undo worker has restored `undone`, and waits for a lock on `halted`.
    pub fn halt_a_rollback(&mut self, server: &Server) {
        let [mut writer, mut locker] = [(); 2].map(|()| server.connect("postgres"));
        writer.batch_execute("SET rollback_overflow_size = 0").unwrap();
        writer.batch_execute("BEGIN").unwrap();
        for table in ["undone", "halted"] {
            let changes = format!(
                "UPDATE {table} SET note = 'lost' WHERE id % 3 = 0; DELETE FROM {table} WHERE id % 7 = 0;
                 UPDATE {table} SET id = -id WHERE id % 50 = 1; INSERT INTO {table} VALUES (0, 'lost')"
            );
            writer.batch_execute(&changes).unwrap();
        }
        let wait_for = |mode: &str| {
            let waiters =
                format!("SELECT count(*) FROM pg_locks WHERE NOT granted AND mode = '{mode}'");
            let is_waiting = |_| {
                thread::sleep(Duration::from_millis(20));
                server.value(&waiters) == "1"
            };
            assert!((0..1000).any(is_waiting), "nobody waits for a {mode}");
        };
        thread::scope(|scope| {
            scope.spawn(|| locker.batch_execute("BEGIN; LOCK halted IN SHARE MODE").unwrap());
            wait_for("ShareLock");
            writer.batch_execute("ROLLBACK").unwrap();
        });
        wait_for("RowExclusiveLock");
        self.held.push(locker);
    }
}
