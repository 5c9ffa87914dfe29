//! What identifies a file that a job has read.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

#[derive(Clone, Debug)]
pub(crate) struct InputFile {
    pub role: String,
    pub path: PathBuf,
    /// `None` if it cannot be read again.
    pub content: Option<Content>,
}

#[derive(Clone, Debug)]
pub(crate) struct Content {
    pub bytes: u64,
    pub sha256: String,
}

impl InputFile {
    pub fn read(role: &str, path: &Path) -> Self {
        // Opening a pipe could wait for ever, and reading it would take the job's data.
        let content = path.is_file().then(|| Content::of(path).ok()).flatten();
        Self { role: role.into(), path: path.into(), content }
    }
}

impl Content {
    fn of(path: &Path) -> io::Result<Self> {
        let mut file = BufReader::with_capacity(1 << 18, File::open(path)?);
        let (mut hash, mut bytes) = (Sha256::new(), 0);
        while let block @ [_, ..] = file.fill_buf()? {
            let len = block.len();
            hash.update(block);
            bytes += len as u64;
            file.consume(len);
        }
        let sha256 = hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(Self { bytes, sha256 })
    }
}
