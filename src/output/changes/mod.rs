//! The output of `changes`: text, and the scripts that repeat or reverse the changes.

mod script;
mod statements;
pub mod text;

pub use script::write_script;

/// The value of `changes --format`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ChangesOutput {
    Text,
    /// A script that repeats the changes.
    Sql,
    /// A script that reverses them.
    UndoSql,
}
