//! Connecting to a server as `psql` would, and running queries on it.

mod conninfo;
mod endpoint;
mod error;
mod login;
mod passfile;
mod readers;
mod safeguards;
mod secrecy;
mod settings;
mod tls;
mod transport;
mod wire;

pub use conninfo::without_secrets;
pub use error::ServerError;
pub use login::{Login, PasswordPrompt};
pub use readers::{Parameter, ReaderPool};
pub use secrecy::{has_password, is_connection_string, is_plain};
pub use wire::{PreparedStatement, WireSession};
