//! The kinds of load that a scenario can make, and which options apply to each kind.

/// What decides how much work a scenario does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LoadKind {
    /// Clients run for a time or a number of transactions, and pick rows as `--keys` says.
    Driven,
    /// Like `Driven`, but the scripts pick their own rows.
    Scripted,
    /// One client repeats a statement, for a time or a number of transactions.
    Repeated,
    /// One client runs a number of transactions, while the other clients are idle.
    Counted,
    /// A fixed sequence of steps, which takes a given time.
    Staged,
    /// Only the scale decides.
    Fixed,
}

impl LoadKind {
    /// Whether `--clients` applies.
    pub fn takes_clients(self) -> bool {
        self.takes_rate() || self == Self::Counted
    }

    /// Whether `--rate` applies.
    pub fn takes_rate(self) -> bool {
        matches!(self, Self::Driven | Self::Scripted)
    }

    /// Whether `--keys` applies.
    pub fn draws_keys(self) -> bool {
        self == Self::Driven
    }

    /// The default duration, for all engines together.
    pub fn seconds(self) -> u64 {
        match self {
            Self::Staged => 10,
            _ => 48,
        }
    }
}
