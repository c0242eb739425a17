use super::Varlena;
use crate::{
    decode::{Leaf, Reader},
    finding::{Defect, defect},
    format::heap::Tuple,
};

/// `NAMEDATALEN`.
pub const NAME_LEN: usize = 64;

/// Reads a heap tuple's columns in order, for a caller that knows their types.
pub struct Columns<'a> {
    data: Reader<'a>,
    t_bits: Option<&'a [u8]>,
    natts: usize,
    next: usize,
}

impl<'a> Columns<'a> {
    pub fn new(tuple: &Tuple<'a>) -> Self {
        Self {
            data: Reader::new(tuple.t_data),
            t_bits: tuple.t_bits,
            natts: tuple.header.natts().into(),
            next: 0,
        }
    }

    /// A `NOT NULL` column of a type that is aligned to its own size.
    pub fn fixed<V: Leaf>(&mut self, name: &'static str) -> Result<V, Defect> {
        self.require(name)?;
        self.data.aligned(name)
    }

    /// Passes over `NOT NULL` columns of one type.
    pub fn skip<V: Leaf>(&mut self, names: &[&'static str]) -> Result<(), Defect> {
        names.iter().try_for_each(|name| self.fixed::<V>(name).map(drop))
    }

    /// A `NOT NULL` column of type `name`.
    pub fn name(&mut self, name: &'static str) -> Result<&'a [u8], Defect> {
        self.require(name)?;
        self.data.padded_string(name, NAME_LEN)
    }

    pub fn varlena(
        &mut self,
        name: &'static str,
        alignment: usize,
    ) -> Result<Option<Varlena<'a>>, Defect> {
        self.step().then(|| Varlena::read(&mut self.data, name, alignment)).transpose()
    }

    fn require(&mut self, name: &str) -> Result<(), Defect> {
        if self.step() { Ok(()) } else { Err(defect!(ValueInvalid, "{name} is null")) }
    }

    /// Moves to the next column, and says whether it has a value.
    fn step(&mut self) -> bool {
        let column = self.next;
        self.next += 1;
        column < self.natts
            && self.t_bits.is_none_or(|bits| bits[column / 8] >> (column % 8) & 1 == 1)
    }
}
