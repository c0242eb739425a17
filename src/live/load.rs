//! The kinds of load that a scenario can make, and which options apply to each kind.

/// What decides how much work it does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Load {
    /// Clients, for a time or for a number of transactions.
    Driven,
    /// The same, with scripts that pick their own rows.
    Scripted,
    /// The same for one client.
    Repeated,
    /// A number of transactions, beside idle clients.
    Counted,
    /// Set moves, for a time.
    Staged,
    /// Its scale alone.
    Fixed,
}

impl Load {
    pub fn takes_clients(self) -> bool {
        self.takes_rate() || self == Self::Counted
    }

    pub fn takes_rate(self) -> bool {
        matches!(self, Self::Driven | Self::Scripted)
    }

    pub fn draws_keys(self) -> bool {
        self == Self::Driven
    }

    /// Unless the user says, for all engines together.
    pub fn seconds(self) -> u64 {
        match self {
            Self::Staged => 10,
            _ => 48,
        }
    }
}
