//! The names of relation files, such as `16384`, `16384_fsm`, `16384.2` and `t3_16384`.

use std::fmt;

use nom::{
    Parser,
    branch::alt,
    bytes::complete::tag,
    character::complete::{char, u32},
    combinator::{all_consuming, opt, value},
    sequence::{delimited, preceded},
};

use crate::base::types::{Fork, Oid};

/// The part of the name that all the files of one relation share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileStem {
    pub filenode: Oid,
    /// The session that owns a temporary relation.
    pub backend: Option<u32>,
}

impl fmt::Display for FileStem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(backend) = self.backend {
            write!(f, "t{backend}_")?;
        }
        write!(f, "{}", self.filenode)
    }
}

/// The name of one segment file of one fork of a relation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileName {
    pub stem: FileStem,
    pub fork: Fork,
    pub segment: u32,
}

impl FileName {
    /// `None` for any name that a server would not write.
    pub fn parse(name: &str) -> Option<Self> {
        let backend = delimited(char::<_, ()>('t'), u32, char('_'));
        let fork = alt((
            value(Fork::Fsm, tag("_fsm")),
            value(Fork::Vm, tag("_vm")),
            value(Fork::Init, tag("_init")),
        ));
        let mut parts =
            all_consuming((opt(backend), u32, opt(fork), opt(preceded(char('.'), u32))));
        let (_, (backend, filenode, fork, segment)) = parts.parse(name).ok()?;
        let parsed = Self {
            stem: FileStem { filenode: Oid(filenode), backend },
            fork: fork.unwrap_or(Fork::Main),
            segment: segment.unwrap_or(0),
        };
        // `016384` and `16384.0` parse, but a server never writes them, so they must be copies.
        (parsed.to_string() == name).then_some(parsed)
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.stem)?;
        if self.fork != Fork::Main {
            write!(f, "_{}", self.fork)?;
        }
        if self.segment > 0 {
            write!(f, ".{}", self.segment)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_servers_names_parse() {
        let name = FileName::parse("t3_16384_fsm.2").unwrap();
        assert_eq!(
            (name.stem.backend, name.stem.filenode, name.fork, name.segment),
            (Some(3), Oid(16384), Fork::Fsm, 2)
        );
        for other in
            ["16384.bak", "16384.0", "016384", "16384_map", "t_1", "PG_VERSION", "99999999999"]
        {
            assert_eq!(FileName::parse(other), None, "{other}");
        }
    }
}
