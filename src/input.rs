//! Reading an input file.

use std::io::Read;
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::{Error, Result};

const MAX_BYTES: u64 = 1 << 30;

/// A file's bytes.
pub(crate) fn bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|source| Error::Io { path: path.into(), source })?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Error::File {
            path: path.into(),
            cause: "the file is larger than the limit of 1 GiB".into(),
        });
    }
    Ok(bytes)
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Reads `path` and gives its text to `parse`. Returns the result and the SHA-256 of the file's bytes.
pub(crate) fn read<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<(T, String)> {
    let wrong = |cause: String| Error::File { path: path.into(), cause };
    let bytes = bytes(path)?;
    let (text, _, damaged) = encoding_rs::UTF_8.decode(&bytes);
    if damaged {
        let line = text.lines().position(|line| line.contains('\u{fffd}')).unwrap_or(0) + 1;
        return Err(wrong(format!("line {line}: not UTF-8 text; save the file as UTF-8")));
    }
    let parsed = parse(&text).map_err(|error| wrong(error.to_string()))?;
    Ok((parsed, hex(&Sha256::digest(&bytes))))
}
