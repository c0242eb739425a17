//! Building sentences from parts, some of which may have nothing to say.

use crate::{base::types::Size, format::page::BLOCK_SIZE};

/// `len` as a size, unless it is less than a page and so not worth a clause.
pub fn worth_mentioning(len: u64) -> Option<Size> {
    (len >= BLOCK_SIZE as u64).then_some(Size(len))
}

/// Joins the sentences that are present.
pub fn sentences(parts: &[Option<String>]) -> String {
    present(parts).join(" ")
}

/// Joins the clauses that are present, as in "a, b, and c". `None` if there are none.
pub fn clauses(parts: &[Option<String>]) -> Option<String> {
    match present(parts).split_last()? {
        (only, []) => Some((*only).into()),
        (last, others) => Some(format!("{}, and {last}", others.join(", "))),
    }
}

fn present(parts: &[Option<String>]) -> Vec<&str> {
    parts.iter().filter_map(Option::as_deref).collect()
}

/// The form of a word that agrees with `count`.
pub fn agreeing(count: u64, singular: &'static str, plural: &'static str) -> &'static str {
    if count == 1 { singular } else { plural }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn absent_parts_leave_no_trace() {
        let part = |text: &str| Some(text.to_owned());
        assert_eq!(sentences(&[None, part("A."), None, part("B.")]), "A. B.");
        assert_eq!(clauses(&[None, None]), None);
        assert_eq!(clauses(&[None, part("a")]), part("a"));
        assert_eq!(clauses(&[part("a"), None, part("b"), part("c")]), part("a, b, and c"));
    }
}
