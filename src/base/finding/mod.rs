//! Damage as data: what is wrong, where, and what to do next.

mod code;
mod journal;

use std::{borrow::Cow, fmt, io};

pub use code::{Code, Severity};
pub use journal::Journal;
use schemars::JsonSchema;
use serde::Serialize;

use super::types::{BlockNumber, Identity, LsnRange, OffsetNumber};

/// A fault in some bytes. The parser that finds it does not know where they came from.
///
/// It is one pointer, so that the optimiser can see through a parser's chain of `Result`s. With the
/// fields inline, the scan of a heap page took twice as long.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Defect(Box<(Code, String)>);

impl Defect {
    #[cold]
    pub fn new(code: Code, message: impl fmt::Display) -> Self {
        Self(Box::new((code, message.to_string())))
    }

    pub fn code(&self) -> Code {
        self.0.0
    }

    pub fn message(&self) -> &str {
        &self.0.1
    }

    /// A file or folder that could not be opened or read.
    pub fn from_io(error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::new(Code::FileMissing, "the file is missing"),
            io::ErrorKind::PermissionDenied => {
                Self::new(Code::PermissionDenied, "permission denied")
            }
            io::ErrorKind::ResourceBusy => {
                Self::new(Code::RelationLocked, "another session has an exclusive lock on it")
            }
            io::ErrorKind::ConnectionRefused => Self::new(Code::ServerRefused, error),
            io::ErrorKind::NotConnected => Self::new(Code::ServerLost, error),
            _ => Self::new(Code::ReadFailed, error),
        }
    }

    /// The same fault under the code of the structure that it ruined.
    pub fn recoded(mut self, code: Code) -> Self {
        self.0.0 = code;
        self
    }

    pub fn in_file(self, path: impl Into<String>) -> Finding {
        let (code, message) = *self.0;
        Finding {
            code,
            severity: code.severity(),
            message,
            next_step: code.next_step().into(),
            file_argument: None,
            relation: Identity::default(),
            path: Some(path.into()),
            block: None,
            last_block: None,
            lp: None,
            attnum: None,
            lsns: None,
            count: (code != Code::RowsMissing).then_some(1),
        }
    }
}

/// Makes a [`Defect`] from a code and a format string.
macro_rules! defect {
    ($code:ident, $($message:tt)+) => {
        $crate::base::finding::Defect::new($crate::base::finding::Code::$code, format_args!($($message)+))
    };
}
pub(crate) use defect;

/// A defect with its place.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    pub message: String,
    pub next_step: Cow<'static, str>,
    /// How a command line names its file. The journal turns it into a command in `next_step`.
    #[serde(skip)]
    pub file_argument: Option<String>,
    #[serde(flatten)]
    pub relation: Identity,
    pub path: Option<String>,
    pub block: Option<BlockNumber>,
    /// Where repeats were folded into this finding, the block of the last.
    pub last_block: Option<BlockNumber>,
    pub lp: Option<OffsetNumber>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attnum: Option<usize>,
    #[serde(flatten)]
    pub lsns: Option<LsnRange>,
    /// How many faults this stands for. The message describes the first. For `rows_missing`, how
    /// many rows, or null if that is unknown.
    pub count: Option<u64>,
}

impl Finding {
    pub fn gravest_first(all: &[Self]) -> impl Iterator<Item = &Self> {
        let of = move |severity| all.iter().filter(move |finding| finding.severity == severity);
        of(Severity::Error).chain(of(Severity::Warning))
    }

    pub fn at_block(self, block: BlockNumber) -> Self {
        Self { block: Some(block), ..self }
    }

    pub fn at_lp(self, lp: Option<OffsetNumber>) -> Self {
        Self { lp, ..self }
    }

    pub fn of(self, relation: &Identity) -> Self {
        Self { relation: relation.clone(), ..self }
    }

    pub fn downgraded(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    pub fn advising(self, next_step: impl Into<Cow<'static, str>>) -> Self {
        Self { next_step: next_step.into(), file_argument: None, ..self }
    }

    fn final_block(&self) -> Option<BlockNumber> {
        self.last_block.or(self.block)
    }

    fn is_same_kind(&self, other: &Self) -> bool {
        (self.code, self.severity) == (other.code, other.severity)
    }

    fn is_continued_by(&self, next: &Self) -> bool {
        let adjacent = match (self.final_block(), next.block) {
            (Some(last), Some(first)) => first.wrapping_sub(last) <= 1,
            _ => false,
        };
        // Each value that is lost must be named.
        adjacent && next.attnum.is_none() && self.is_same_kind(next) && self.path == next.path
    }

    /// As one finding that stands for both.
    pub fn followed_by(mut self, next: Self) -> Self {
        self.absorb(&next);
        self
    }

    fn absorb(&mut self, next: &Self) {
        self.count = self.count.zip(next.count).map(|(own, more)| own + more);
        self.last_block = next.final_block().filter(|&last| Some(last) != self.block);
    }
}

/// The findings of one relation, in block order, with runs folded and a bound on their number.
#[derive(Clone, Debug, Default)]
pub struct Findings(Vec<Finding>);

impl Findings {
    /// Past this many, a finding is folded into the latest with its code however far away it is.
    const LIMIT: usize = 1000;

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, finding: Finding) {
        let fold_into = if self.0.len() < Self::LIMIT {
            self.0.last_mut().filter(|last| last.is_continued_by(&finding))
        } else {
            self.0.iter_mut().rfind(|earlier| earlier.is_same_kind(&finding))
        };
        match fold_into {
            Some(earlier) => earlier.absorb(&finding),
            None => self.0.push(finding),
        }
    }
}

impl FromIterator<Finding> for Findings {
    fn from_iter<I: IntoIterator<Item = Finding>>(findings: I) -> Self {
        let mut folded = Self::default();
        folded.extend(findings);
        folded
    }
}

impl Extend<Finding> for Findings {
    fn extend<I: IntoIterator<Item = Finding>>(&mut self, findings: I) {
        findings.into_iter().for_each(|finding| self.push(finding));
    }
}

impl IntoIterator for Findings {
    type Item = Finding;
    type IntoIter = std::vec::IntoIter<Finding>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bad_page(block: BlockNumber) -> Finding {
        defect!(PageHeaderInvalid, "bad").in_file("f").at_block(block)
    }

    #[test]
    fn a_run_of_blocks_is_one_finding() {
        let mut findings = Findings::default();
        findings.extend([4, 5, 6, 9].map(bad_page));
        let folded: Vec<_> =
            findings.into_iter().map(|f| (f.block, f.last_block, f.count.unwrap())).collect();
        assert_eq!(folded, [(Some(4), Some(6), 3), (Some(9), None, 1)]);
    }

    #[test]
    fn scattered_damage_is_bounded_and_still_counted() {
        let mut findings = Findings::default();
        findings.extend((0..5000).map(|n| bad_page(n * 2)));
        assert_eq!(findings.0.len(), Findings::LIMIT);
        assert_eq!(findings.into_iter().filter_map(|f| f.count).sum::<u64>(), 5000);
    }
}
