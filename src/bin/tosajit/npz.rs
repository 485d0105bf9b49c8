//! NumPy's `.npz` files, which are ZIP archives of `.npy` files.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use flate2::bufread::DeflateDecoder;
use rawzip::{CompressionMethod, ZipArchive, ZipArchiveEntryWayfinder, ZipSliceArchive};
use tosajit_frontend::MAX_TENSOR_BYTES;

use crate::npy;

/// The largest tensor, and room for its header. A small archive can unpack to far more.
const MAX_MEMBER_BYTES: u64 = MAX_TENSOR_BYTES as u64 + (1 << 16);

pub struct Archive {
    path: PathBuf,
    zip: ZipSliceArchive<Vec<u8>>,
    members: Vec<Member>,
}

struct Member {
    name: String,
    method: CompressionMethod,
    place: ZipArchiveEntryWayfinder,
}

impl Archive {
    pub fn open(path: &Path) -> Result<Self> {
        let malformed = || format!("'{}' is truncated, or not a .npz file", path.display());
        let zip = ZipArchive::from_slice(npy::read(path)?).with_context(malformed)?;
        let (mut entries, mut members) = (zip.entries(), Vec::new());
        while let Some(entry) = entries.next_entry().with_context(malformed)? {
            let file = String::from_utf8_lossy(entry.file_path().as_ref()).into_owned();
            let name = file.strip_suffix(".npy").unwrap_or(&file).to_owned();
            members.push(Member { name, method: entry.compression_method(), place: entry.wayfinder() });
        }
        ensure!(!members.is_empty(), "'{}' holds no arrays", path.display());
        Ok(Self { path: path.into(), zip, members })
    }

    /// The name of each array.
    pub fn names(&self) -> Vec<&str> {
        self.members.iter().map(|member| &*member.name).collect()
    }

    pub fn array(&self, index: usize) -> Result<npy::File> {
        let member = &self.members[index];
        let source = format!("'{}' in '{}'", member.name, self.path.display());
        let bytes = self.unpack(member).with_context(|| format!("{source} cannot be unpacked"))?;
        npy::File::parse(source, bytes)
    }

    fn unpack(&self, member: &Member) -> Result<Vec<u8>> {
        let size = member.place.uncompressed_size_hint();
        ensure!(size <= MAX_MEMBER_BYTES, "it has {size} bytes, and the limit for one tensor is {MAX_TENSOR_BYTES}");
        let entry = self.zip.get_entry(member.place)?;
        let reader: Box<dyn Read> = match member.method {
            CompressionMethod::STORE => Box::new(entry.data()),
            CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(entry.data())),
            other => bail!("it is compressed by {other:?}, which NumPy does not use"),
        };
        let mut bytes = Vec::new();
        // This checks the size and the checksum.
        entry.verifying_reader(reader.take(size + 1)).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}
