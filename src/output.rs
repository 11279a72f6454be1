//! Writing a file whole or not at all.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use lzma_rust2::{XzOptions, XzWriter};
use tempfile::NamedTempFile;

use crate::{Error, Result};

/// A place where a file can be written. Making one first shows a wrong path before any long work.
#[derive(Clone, Debug)]
pub struct Destination(PathBuf);

impl Destination {
    /// Fails unless a file can be made at `path`.
    pub fn new(path: impl Into<PathBuf>) -> Result<Self> {
        let destination = Self(path.into());
        let usable = match destination.0.metadata() {
            Ok(existing) if !existing.is_file() => Err(std::io::Error::other("this is not a regular file")),
            _ => destination.temporary().map(drop),
        };
        usable.map_err(|source| Error::Io { path: destination.0.clone(), source })?;
        Ok(destination)
    }

    /// A destination for each path. Fails if two are one file, or one is an input.
    pub fn apart<'a>(
        paths: impl IntoIterator<Item = &'a Path>,
        inputs: impl IntoIterator<Item = &'a Path>,
    ) -> Result<Vec<Self>> {
        let whole = |path: &Path| {
            let folder = path.parent().map(|folder| folder.join(".").canonicalize());
            let beside =
                folder.and_then(Result::ok).zip(path.file_name()).map(|(folder, name)| folder.join(name));
            path.canonicalize().ok().or(beside).unwrap_or_else(|| path.into())
        };
        let mut used: HashSet<PathBuf> = inputs.into_iter().map(whole).collect();
        let open = |path: &Path| match used.insert(whole(path)) {
            true => Self::new(path),
            false => Err(Error::Setting(format!("{} is named for two different uses", path.display()))),
        };
        paths.into_iter().map(open).collect()
    }

    /// Replaces the file, and keeps its permissions and any symbolic link to it. Until the new one is whole and on the
    /// disk, the old one is left as it was.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        let write = || {
            let (mut file, target) = self.temporary()?;
            if let Ok(old) = target.metadata() {
                file.as_file().set_permissions(old.permissions())?;
            }
            file.write_all(bytes)?;
            file.as_file().sync_all()?;
            file.persist(target).map(drop).map_err(|error| error.error)
        };
        write().map_err(|source| Error::Io { path: self.0.clone(), source })
    }

    /// A new file, and the one beside it that it is to replace.
    fn temporary(&self) -> std::io::Result<(NamedTempFile, PathBuf)> {
        let target = self.0.canonicalize().unwrap_or_else(|_| self.0.clone());
        let folder =
            target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let file = tempfile::Builder::new()
            .prefix(".kepflow")
            .make_in(folder, |path| std::fs::File::create_new(path))?;
        Ok((file, target))
    }
}

/// The bytes of an `.xz` file.
pub(crate) fn compress(bytes: &[u8]) -> Vec<u8> {
    let pack = || {
        let mut writer = XzWriter::new(Vec::new(), XzOptions::with_preset(3))?;
        writer.write_all(bytes).and_then(|()| writer.finish())
    };
    pack().expect("writing to memory cannot fail")
}
