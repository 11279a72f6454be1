//! Reading an input file.

use std::io::Read;
use std::path::Path;

use lzma_rust2::XzReader;
use sha2::{Digest, Sha256};

use crate::{Error, Result};

const MAX_BYTES: u64 = 1 << 28;
/// The most memory that a compressed file may ask for, in KiB.
const XZ_MEMORY: u32 = 1 << 18;

/// A file's bytes.
pub(crate) fn bytes(path: &Path) -> Result<Vec<u8>> {
    within_limit(path, std::fs::File::open(path).map_err(|source| Error::Io { path: path.into(), source })?)
}

fn within_limit(path: &Path, reader: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader
        .take(MAX_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(|source| Error::Io { path: path.into(), source })?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Error::File {
            path: path.into(),
            cause: "the content is larger than the limit of 256 MiB; split the pool, or use a terser format such as CSV".into(),
        });
    }
    Ok(bytes)
}

pub(crate) fn is_xz(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xz"))
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Reads `path`, unpacks it if it ends in `.xz`, and gives its text to `parse`. Returns the result and the SHA-256 of the file's bytes.
pub(crate) fn read<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<(T, String)> {
    let wrong = |cause: String| Error::File { path: path.into(), cause };
    let mut bytes = bytes(path)?;
    let sha256 = hex(&Sha256::digest(&bytes));
    if is_xz(path) {
        bytes = within_limit(path, XzReader::new_mem_limit(&bytes[..], true, XZ_MEMORY))?;
    }
    let (text, _, damaged) = encoding_rs::UTF_8.decode(&bytes);
    if damaged {
        let line = text.lines().position(|line| line.contains('\u{fffd}')).unwrap_or(0) + 1;
        return Err(wrong(format!("line {line}: not UTF-8 text; save the file as UTF-8")));
    }
    let parsed = parse(&text).map_err(|error| wrong(error.to_string()))?;
    Ok((parsed, sha256))
}
