//! Cuts a file into blocks of whole lines, so that they can be parsed side by side.

use std::io::Read;

const BLOCK_BYTES: u64 = 1 << 20;
const LINE_BYTES: usize = 4 << 20;

pub struct Block {
    /// Counted from 0.
    pub index: usize,
    pub first_line: u64,
}

pub struct Blocks<R> {
    input: R,
    /// Read, but not yet handed out.
    rest: Vec<u8>,
    next: Block,
}

fn lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

impl<R: Read> Blocks<R> {
    pub fn new(input: R) -> Self {
        Self { input, rest: Vec::new(), next: Block { index: 0, first_line: 1 } }
    }

    /// Reads on until `rest` starts with a block, and returns the block's length.
    fn fill(&mut self) -> Result<usize, String> {
        loop {
            let read = (&mut self.input)
                .take(BLOCK_BYTES)
                .read_to_end(&mut self.rest)
                .map_err(|error| error.to_string())?;
            if read < BLOCK_BYTES as usize {
                return Ok(self.rest.len());
            }
            let mut ends =
                memchr::memrchr2_iter(b'\n', b'\r', &self.rest).map(|at| at + 1).peekable();
            if let Some(&last) = ends.peek() {
                // A quoted cell may hold line breaks. A stray quote makes every break look like that.
                let quotes = |bytes: &[u8]| memchr::memchr_iter(b'"', bytes).count();
                let before_last = quotes(&self.rest[..last]);
                return Ok(ends
                    .take(64)
                    .find(|&end| (before_last - quotes(&self.rest[end..last])) % 2 == 0)
                    .unwrap_or(last));
            }
            if self.rest.len() > LINE_BYTES {
                return Err(format!(
                    "line {} is longer than {} MiB",
                    self.next.first_line,
                    LINE_BYTES >> 20
                ));
            }
        }
    }

    /// The start of the file, in whole lines.
    pub fn peek(&mut self) -> Result<&[u8], String> {
        let length = self.fill()?;
        Ok(&self.rest[..length])
    }

    /// Whether the file may go on beyond its first block.
    pub fn has_more(&self) -> bool {
        self.rest.len() as u64 > BLOCK_BYTES / 2
    }

    pub fn skip(&mut self, bytes: usize) {
        self.next.first_line += lines(&self.rest[..bytes]);
        self.rest.drain(..bytes);
    }

    /// Puts the next block's bytes into `buffer`, whose memory is used again.
    pub fn take(&mut self, buffer: &mut Vec<u8>) -> Result<Option<Block>, String> {
        let length = self.fill()?;
        buffer.clear();
        buffer.extend_from_slice(&self.rest[length..]);
        self.rest.truncate(length);
        std::mem::swap(buffer, &mut self.rest);
        let after =
            Block { index: self.next.index + 1, first_line: self.next.first_line + lines(buffer) };
        Ok((length > 0).then(|| std::mem::replace(&mut self.next, after)))
    }
}
