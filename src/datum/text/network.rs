//! Network and hardware addresses.

use std::net::{Ipv4Addr, Ipv6Addr};

use super::{buffer::put, number::print_integer};
use crate::base::finding::{Defect, defect};

const FAMILY_V4: u8 = 2;
const FAMILY_V6: u8 = 3;

/// Appends an `inet` or a `cidr`. An `inet` leaves out a netmask that covers the whole address.
pub fn print_inet(bytes: &[u8], is_cidr: bool, out: &mut Vec<u8>) -> Result<(), Defect> {
    let invalid = || {
        defect!(
            ValueInvalid,
            "an inet or cidr value of {} bytes has an invalid family, netmask or length",
            bytes.len()
        )
    };
    let (&[family, bits], address) = bytes.split_first_chunk().ok_or_else(invalid)?;
    match (family, <[u8; 4]>::try_from(address), <[u8; 16]>::try_from(address)) {
        (FAMILY_V4, Ok(address), _) if bits <= 32 => {
            for part in address {
                print_integer(part, out);
                out.push(b'.');
            }
            out.pop();
        }
        // The server prints an IPv4-compatible address as `::1.2.3.4`, and Rust does not.
        (FAMILY_V6, _, Ok(address)) if bits <= 128 => match u128::from_be_bytes(address) {
            low @ 0x1_0000..=0xFFFF_FFFF => put!(out, "::{}", Ipv4Addr::from(low as u32)),
            _ => put!(out, "{}", Ipv6Addr::from(address)),
        },
        _ => return Err(invalid()),
    }
    if is_cidr || usize::from(bits) != address.len() * 8 {
        put!(out, "/{bits}");
    }
    Ok(())
}

/// Appends a `macaddr` or a `macaddr8`, as pairs of hex digits between colons.
pub fn print_macaddr(bytes: &[u8], out: &mut Vec<u8>) {
    bytes
        .iter()
        .enumerate()
        .for_each(|(nth, byte)| put!(out, "{}{byte:02x}", if nth > 0 { ":" } else { "" }));
}
