//! Reading an input file, within limits that keep a small compressed one from taking much memory.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt::Display;
use std::io::Read;
use std::path::{Path, PathBuf};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use lzma_rust2::XzReader;
use sha2::{Digest, Sha256};

use crate::{Error, Result};

pub(crate) const MIB: usize = 1 << 20;
/// The most bytes in one line, row, string or tag. Parsers copy these, and errors quote them.
pub(crate) const MAX_ITEM: usize = MIB;
/// The most memory that a compressed file may ask for, in KiB.
const XZ_MEMORY: u32 = 1 << 18;
const DAMAGED: &str = "not UTF-8 text; save the file as UTF-8";
const XZ_MAGIC: &[u8] = b"\xfd7zXZ\0";
/// An error's cause is cut to so many bytes, since it may quote the file.
const MAX_CAUSE: usize = 1000;

/// How large a file's content may be, and what to do about one that is larger.
#[derive(Clone, Copy)]
struct SizeLimit {
    mebibytes: usize,
    advice: &'static str,
}

const ANY_FILE: SizeLimit =
    SizeLimit { mebibytes: 256, advice: "split the pool, or use a terser format such as CSV" };
/// A document is held whole, at several times the size of its text.
const PACKED_DOCUMENT: SizeLimit = SizeLimit { mebibytes: 16, advice: "unpack the file first" };

thread_local! {
    static IN_MEMORY: RefCell<Vec<(PathBuf, Vec<u8>)>> = const { RefCell::new(Vec::new()) };
}

/// During `work`, this thread reads each of these paths from memory, so a table of patients need not touch a disk.
#[cfg(feature = "cli")]
pub(crate) fn with_files<T>(files: Vec<(PathBuf, Vec<u8>)>, work: impl FnOnce() -> T) -> T {
    let outer = IN_MEMORY.replace(files);
    let result = work();
    IN_MEMORY.set(outer);
    result
}

pub(crate) fn is_standard_input(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// A file's bytes. The path `-` is standard input.
pub(crate) fn bytes(path: &Path) -> Result<Vec<u8>> {
    let in_memory = IN_MEMORY.with_borrow(|files| {
        let (_, content) = files.iter().find(|(name, _)| name == path)?;
        Some(read_within(path, &content[..], ANY_FILE))
    });
    if let Some(bytes) = in_memory {
        return bytes;
    }
    if is_standard_input(path) {
        return read_within(path, std::io::stdin().lock(), ANY_FILE);
    }
    let file = std::fs::File::open(path).map_err(|source| Error::Io { path: path.into(), source })?;
    read_within(path, file, ANY_FILE)
}

fn read_within(path: &Path, reader: impl Read, limit: SizeLimit) -> Result<Vec<u8>> {
    let SizeLimit { mebibytes, advice } = limit;
    let mut bytes = Vec::new();
    reader
        .take((mebibytes * MIB + 1) as u64)
        .read_to_end(&mut bytes)
        .map_err(|source| Error::Io { path: path.into(), source })?;
    if bytes.len() > mebibytes * MIB {
        let cause = format!("the content is larger than the limit of {mebibytes} MiB; {advice}");
        return Err(Error::File { path: path.into(), cause });
    }
    bytes.shrink_to_fit();
    Ok(bytes)
}

pub(crate) fn is_xz(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xz"))
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Reads `path`, unpacks it if it ends in `.xz`, and gives its text to `parse`, which must keep no more of it than
/// the result needs. Returns the result and the SHA-256 of the file's bytes.
pub(crate) fn read<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<(T, String)> {
    read_bytes(path, |bytes| parse(&decode(bytes)?))
}

/// [`read`], for a file that may not be Unicode text.
pub(crate) fn read_bytes<T>(path: &Path, parse: impl FnOnce(Vec<u8>) -> Result<T>) -> Result<(T, String)> {
    read_unpacked(path, ANY_FILE, parse)
}

/// [`read`], for a saved result that `parse` holds whole. A compressed one has a lower limit.
pub(crate) fn read_document<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<(T, String)> {
    read_unpacked(path, PACKED_DOCUMENT, |bytes| parse(&decode(bytes)?))
}

fn read_unpacked<T>(
    path: &Path,
    limit: SizeLimit,
    parse: impl FnOnce(Vec<u8>) -> Result<T>,
) -> Result<(T, String)> {
    let mut bytes = bytes(path)?;
    let sha256 = hex(&Sha256::digest(&bytes));
    if is_xz(path) || bytes.starts_with(XZ_MAGIC) {
        bytes = read_within(path, XzReader::new_mem_limit(&bytes[..], true, XZ_MEMORY), limit)?;
    }
    Ok((parse(bytes).map_err(|error| in_file(path, &error))?, sha256))
}

pub(crate) fn in_file(path: &Path, error: &Error) -> Error {
    Error::File { path: path.into(), cause: shortened(&error.to_string(), MAX_CAUSE).into() }
}

/// UTF-8, or what a byte-order mark says.
pub(crate) fn decode(mut bytes: Vec<u8>) -> Result<String> {
    let (encoding, mark_length) = Encoding::for_bom(&bytes).unwrap_or((UTF_8, 0));
    bytes.drain(..mark_length);
    if encoding == UTF_8 {
        return String::from_utf8(bytes)
            .map_err(|error| at_offset(error.as_bytes(), error.utf8_error().valid_up_to(), DAMAGED));
    }
    let (text, is_damaged) = encoding.decode_without_bom_handling(&bytes);
    undamaged(text, is_damaged).map(Cow::into_owned)
}

fn undamaged(text: Cow<'_, str>, is_damaged: bool) -> Result<Cow<'_, str>> {
    if is_damaged {
        return Err(at_offset(&*text, text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0), DAMAGED));
    }
    Ok(text)
}

/// Text as spreadsheets export it, in the encoding that a byte-order mark gives or else that chardetng chooses.
pub(crate) fn decode_any(bytes: &[u8]) -> Result<Cow<'_, str>> {
    // The detector is slow, and learns nothing from ASCII.
    let end = Encoding::ascii_valid_up_to(bytes) + MAX_ITEM;
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes.get(..end).unwrap_or(bytes), end >= bytes.len());
    let (text, _, is_damaged) = detector.guess(None, Utf8Detection::Allow).decode(bytes);
    undamaged(text, is_damaged)
}

/// The text, without its middle if it has more than `most` bytes.
pub(crate) fn shortened(text: &str, most: usize) -> Cow<'_, str> {
    if text.len() <= most {
        return text.into();
    }
    let start = &text[..text.floor_char_boundary(most / 2)];
    let end = &text[text.ceil_char_boundary(text.len() - most / 2)..];
    format!("{start}…{end}").into()
}

pub(crate) fn at_line(number: usize, cause: impl Display) -> Error {
    Error::Input(format!("line {number}: {cause}"))
}

/// An error on the line that holds the byte at `offset`.
pub(crate) fn at_offset(text: impl AsRef<[u8]>, offset: usize, cause: impl Display) -> Error {
    at_line(1 + text.as_ref().iter().take(offset).filter(|&&byte| byte == b'\n').count(), cause)
}

/// The cause for an item, such as "the line", that is past [`MAX_ITEM`].
pub(crate) fn too_long(item: &str) -> String {
    format!("{item} is longer than the limit of {} MiB", MAX_ITEM / MIB)
}

pub(crate) fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// Fails if a line is longer than [`MAX_ITEM`].
pub(crate) fn check_line_lengths(text: &str) -> Result<()> {
    let mut start = 0;
    while let Some(window) = text.as_bytes().get(start..=start + MAX_ITEM) {
        let last_end = window.iter().copied().rposition(is_line_end);
        start += 1 + last_end.ok_or_else(|| at_offset(text, start, too_long("the line")))?;
    }
    Ok(())
}

/// The fields, if there are just `N`.
pub(crate) fn exactly<'a, const N: usize>(mut fields: impl Iterator<Item = &'a str>) -> Option<[&'a str; N]> {
    let mut found = [""; N];
    for field in &mut found {
        *field = fields.next()?;
    }
    fields.next().is_none().then_some(found)
}
