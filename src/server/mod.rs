//! Reaching a server as `psql` would, and asking it questions that change nothing.

mod conninfo;
mod endpoint;
mod error;
mod login;
mod passfile;
mod readers;
mod settings;
mod tls;

pub use conninfo::has_password;
pub use error::Error;
pub use login::{Login, Prompt};
pub use readers::{Parameter, Readers};
