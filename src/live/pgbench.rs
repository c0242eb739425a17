//! Tables and transactions of the shape that pgbench's manual describes.

use super::{Result, context::ScenarioContext};

pub const ACCOUNTS: &str = "pgbench_accounts";

pub const CREATE_ACCOUNTS: &str =
    "CREATE TABLE pgbench_accounts (aid int NOT NULL, bid int, abalance int, filler char(84))";

pub const ACCOUNTS_PER_BRANCH: u64 = 100_000;
const TELLERS_PER_BRANCH: u64 = 10;

impl ScenarioContext<'_> {
    /// The number of rows in the largest table of most scenarios. Even at scale 1, they fill far
    /// more than the 200 blocks within which zheap moves rows about.
    pub fn rows(&self) -> u64 {
        u64::from(self.plan.scale) * ACCOUNTS_PER_BRANCH
    }

    /// An expression for `\set` that picks a row number, with the distribution that `--keys` chose.
    pub fn any_row(&self) -> String {
        self.plan.options.keys.draw(self.rows())
    }
}

/// Creates and fills pgbench's four tables at the run's scale, as `pgbench -i` does.
pub fn load(context: &ScenarioContext) -> Result<()> {
    context.stage("loading pgbench's tables");
    let (rows, branches) = (context.rows(), u64::from(context.plan.scale));
    context.run(&[
        CREATE_ACCOUNTS,
        &format!(
            "CREATE TABLE pgbench_branches (bid int PRIMARY KEY, bbalance int, filler char(88));
             CREATE TABLE pgbench_tellers (tid int PRIMARY KEY, bid int, tbalance int, filler char(84));
             CREATE TABLE pgbench_history (tid int, bid int, aid int, delta int, mtime timestamp, filler char(22));
             INSERT INTO pgbench_branches SELECT n, 0 FROM generate_series(1, {branches}) n;
             INSERT INTO pgbench_tellers SELECT n + 1, n / {TELLERS_PER_BRANCH} + 1, 0
                 FROM generate_series(0, {branches} * {TELLERS_PER_BRANCH} - 1) n;
             INSERT INTO pgbench_accounts SELECT n + 1, n / {ACCOUNTS_PER_BRANCH} + 1, 0, ''
                 FROM (SELECT generate_series(0, {rows} - 1) n) numbers;
             ALTER TABLE pgbench_accounts ADD PRIMARY KEY (aid)"
        ),
        "VACUUM ANALYZE pgbench_accounts, pgbench_branches, pgbench_tellers",
    ])
}

/// The script of pgbench's TPC-B-like transaction. Without `updates_totals` it is the simple
/// update, which skips the two small tables whose rows all clients would wait for.
pub fn transaction(context: &ScenarioContext, updates_totals: bool) -> String {
    let totals = "UPDATE pgbench_tellers SET tbalance = tbalance + :amount WHERE tid = :teller;
                  UPDATE pgbench_branches SET bbalance = bbalance + :amount WHERE bid = :branch;";
    format!(
        r"\set account {}
          \set branch random(1, :scale)
          \set teller random(1, {TELLERS_PER_BRANCH} * :scale)
          \set amount random(-5000, 5000)
          BEGIN;
          UPDATE pgbench_accounts SET abalance = abalance + :amount WHERE aid = :account;
          SELECT abalance FROM pgbench_accounts WHERE aid = :account;
          {}
          INSERT INTO pgbench_history VALUES (:teller, :branch, :account, :amount, now());
          COMMIT;",
        context.any_row(),
        if updates_totals { totals } else { "" }
    )
}
