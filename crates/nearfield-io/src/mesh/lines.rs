//! Writes the lines of the text formats: words and numbers with blanks between them.

use std::fs::File;
use std::io::Write;

use crate::error::Result;
use crate::token::push_number;

const BLOCK_BYTES: usize = 1 << 18;

pub(crate) struct Lines<'a> {
    file: &'a mut File,
    text: Vec<u8>,
}

impl<'a> Lines<'a> {
    pub(crate) fn new(file: &'a mut File) -> Self {
        Self { file, text: Vec::new() }
    }

    fn start_word(&mut self) {
        if self.text.last().is_some_and(|&byte| byte != b'\n') {
            self.text.push(b' ');
        }
    }

    pub(crate) fn word(&mut self, word: &str) -> &mut Self {
        self.start_word();
        self.suffix(word)
    }

    /// Goes on with the last word.
    pub(crate) fn suffix(&mut self, text: &str) -> &mut Self {
        self.text.extend_from_slice(text.as_bytes());
        self
    }

    /// Each with the fewest digits that keep it exact.
    pub(crate) fn numbers(&mut self, values: &[f64]) -> &mut Self {
        for &value in values {
            self.start_word();
            push_number(&mut self.text, value);
        }
        self
    }

    pub(crate) fn end(&mut self) -> Result<()> {
        self.text.push(b'\n');
        if self.text.len() >= BLOCK_BYTES {
            self.file.write_all(&self.text)?;
            self.text.clear();
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<()> {
        Ok(self.file.write_all(&self.text)?)
    }
}
