//! A buffered reader that can show its next few bytes, wherever its buffer ends.

use std::io::{self, BufRead, Read};

const BUFFER_LEN: usize = 1 << 17;

/// Like `BufReader`, but it can guarantee a number of buffered bytes.
pub struct Lookahead<'r> {
    reader: Box<dyn Read + Send + 'r>,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// Whether `read` was asked for bytes past the end.
    pub is_exhausted: bool,
}

impl<'r> Lookahead<'r> {
    /// Reads nothing yet.
    pub fn new(reader: impl Read + Send + 'r) -> Self {
        let buffer = vec![0; BUFFER_LEN];
        Self { reader: Box::new(reader), buffer, start: 0, end: 0, is_exhausted: false }
    }

    /// Returns at least `len` bytes without consuming them, or fewer if the input ends.
    pub fn peek(&mut self, len: usize) -> io::Result<&[u8]> {
        while self.end - self.start < len {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
            match self.reader.read(&mut self.buffer[self.end..])? {
                0 => break,
                read => self.end += read,
            }
        }
        Ok(&self.buffer[self.start..self.end])
    }

    /// Consumes zero bytes, up to the next other byte or the end of the input.
    pub fn skip_zeros(&mut self) -> io::Result<()> {
        loop {
            match self.peek(1)?.iter().take_while(|&&byte| byte == 0).count() {
                0 => return Ok(()),
                zeros => self.consume(zeros),
            }
        }
    }
}

impl BufRead for Lookahead<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.peek(1)
    }

    fn consume(&mut self, len: usize) {
        self.start = self.end.min(self.start + len);
    }
}

impl Read for Lookahead<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.peek(1)?.read(buffer)?;
        self.consume(len);
        self.is_exhausted |= len == 0 && !buffer.is_empty();
        Ok(len)
    }
}
