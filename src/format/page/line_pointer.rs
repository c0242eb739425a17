//! Line pointers, which say where each item of a page is.

use std::{fmt, ops::Range};

use serde::Serialize;

use crate::{base::types::named, format::decode::Leaf};

/// The meaning of `lp_flags`: `LP_UNUSED`, `LP_NORMAL`, `LP_REDIRECT` or `LP_DEAD`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LpState {
    Unused = 0,
    Normal = 1,
    Redirect = 2,
    Dead = 3,
}

named!(LpState { Unused => "unused", Normal => "normal", Redirect => "redirect", Dead => "dead" });

/// `ItemIdData`: three bit fields in one word.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct LinePointer(pub(super) u32);

impl LinePointer {
    /// The first bit and the width of `lp_off`, `lp_flags` and `lp_len`.
    pub(in crate::format) const FIELDS: [(u32, u32); 3] = [(0, 15), (15, 2), (17, 15)];

    /// `lp_off` and `lp_len` must be below 32768.
    pub fn new(state: LpState, lp_off: u16, lp_len: u16) -> Self {
        let values = [lp_off.into(), state as u32, lp_len.into()];
        Self(values.into_iter().zip(Self::FIELDS).map(|(value, (first, _))| value << first).sum())
    }

    #[inline]
    fn field(self, (first, width): (u32, u32)) -> u32 {
        self.0 >> first & ((1 << width) - 1)
    }

    /// The item's byte offset in the page. In a redirect, it is the number of another line pointer.
    #[inline]
    pub fn lp_off(self) -> u16 {
        self.field(Self::FIELDS[0]) as u16
    }

    /// The state as it is stored, from 0 to 3.
    #[inline]
    pub fn lp_flags(self) -> u8 {
        self.field(Self::FIELDS[1]) as u8
    }

    /// The item's length in bytes, without padding.
    #[inline]
    pub fn lp_len(self) -> u16 {
        self.field(Self::FIELDS[2]) as u16
    }

    /// `lp_flags` as an enum.
    #[inline]
    pub fn state(self) -> LpState {
        match self.lp_flags() {
            0 => LpState::Unused,
            1 => LpState::Normal,
            2 => LpState::Redirect,
            _ => LpState::Dead,
        }
    }

    /// The item's byte range in the page. It is not checked, so it may pass the end of the page.
    #[inline]
    pub fn range(self) -> Range<usize> {
        let start = usize::from(self.lp_off());
        start..start + usize::from(self.lp_len())
    }
}

impl Leaf for LinePointer {
    const LEN: usize = 4;

    #[inline]
    fn from_le(bytes: &[u8]) -> Self {
        Self(<u32 as Leaf>::from_le(bytes))
    }
}

impl fmt::Display for LinePointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "lp_off {} lp_flags {} lp_len {}", self.lp_off(), self.lp_flags(), self.lp_len())
    }
}
