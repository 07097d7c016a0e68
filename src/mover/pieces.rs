//! Open files that count as one run of bytes, and M3's own sums over them.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use bytes::Bytes;
use parking_lot::Mutex;

use crate::bucket::format::PIECE;

use crate::m3::files::{CHECKPOINT, DIGEST};

/// Pieces in memory at one time, which is what bounds a mover's size.
pub const AT_ONCE: usize = 6;
const ADLER_MODULUS: u64 = 65_521;

/// Were each piece to have new memory, the allocator would keep some for every thread that has ever read one.
static SPARE_BUFFERS: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

struct Piece(Vec<u8>);

impl AsRef<[u8]> for Piece {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        SPARE_BUFFERS.lock().push(std::mem::take(&mut self.0));
    }
}

/// A descriptor keeps its file readable after M3 has deleted it.
pub struct Files {
    pub handles: Vec<File>,
    pub sizes: Vec<u64>,
}

/// The Adler-32 of so many bytes of one file.
#[derive(Clone, Copy)]
pub struct Sum {
    file: usize,
    adler: u32,
    length: u64,
}

impl Files {
    pub fn size(&self) -> u64 {
        self.sizes.iter().fold(0, |sum, size| sum.saturating_add(*size))
    }

    /// For each file that a piece has bytes of: its position, the offset in it, and where they are in the piece.
    fn spans(&self, offset: u64, length: usize) -> impl Iterator<Item = (usize, u64, Range<usize>)> {
        let starts =
            self.sizes.iter().scan(0_u64, |next, size| Some(std::mem::replace(next, next.saturating_add(*size))));
        starts.zip(&self.sizes).enumerate().filter_map(move |(file, (start, size))| {
            let (from, to) = (start.max(offset), start.saturating_add(*size).min(offset + length as u64));
            (from < to).then(|| (file, from - start, (from - offset) as usize..(to - offset) as usize))
        })
    }

    pub fn read(&self, offset: u64, length: u64) -> io::Result<Bytes> {
        let mut piece = Piece(SPARE_BUFFERS.lock().pop().unwrap_or_else(|| Vec::with_capacity(PIECE as usize)));
        piece.0.resize(length as usize, 0);
        self.read_into(offset, &mut piece.0).map(|()| Bytes::from_owner(piece))
    }

    fn read_into(&self, offset: u64, room: &mut [u8]) -> io::Result<()> {
        self.spans(offset, room.len())
            .try_for_each(|(file, at, range)| self.handles[file].read_exact_at(&mut room[range], at))
    }

    pub fn write(&self, offset: u64, piece: &[u8]) -> io::Result<()> {
        self.spans(offset, piece.len())
            .try_for_each(|(file, at, range)| self.handles[file].write_all_at(&piece[range], at))
    }

    pub fn sums(&self, offset: u64, piece: &[u8]) -> Vec<Sum> {
        let sum = |(file, _, range): (usize, u64, Range<usize>)| Sum {
            file,
            length: range.len() as u64,
            adler: adler(&piece[range]),
        };
        self.spans(offset, piece.len()).map(sum).collect()
    }

    /// Whether a fileset's `digest` and `checkpoint` bear out these sums, which are those of all its pieces in order.
    pub fn have_their_digests(&self, sums: &[Sum]) -> io::Result<bool> {
        let of_file = |file| sums.iter().filter(|sum| sum.file == file).fold(1, joined);
        let digest: Vec<u8> = (0..DIGEST).flat_map(|file| of_file(file).to_le_bytes()).collect();
        let expected = [&digest[..], &adler(&digest).to_le_bytes()].concat();
        if self.sizes.get(DIGEST..=CHECKPOINT) != Some(&[digest.len() as u64, 4]) {
            return Ok(false);
        }
        let mut found = vec![0; expected.len()];
        self.read_into(self.size() - found.len() as u64, &mut found).map(|()| found == expected)
    }
}

pub fn adler(bytes: &[u8]) -> u32 {
    simd_adler32::adler32(&bytes)
}

/// The sum of two runs of bytes from the sum of each, so that pieces can be read in any order.
fn joined(first: u32, second: &Sum) -> u32 {
    let halves = |sum: u32| (u64::from(sum & 0xffff), u64::from(sum >> 16));
    let ((low, high), (next_low, next_high)) = (halves(first), halves(second.adler));
    let carried = (low + ADLER_MODULUS - 1) % ADLER_MODULUS;
    let joined_high = (high + next_high + second.length % ADLER_MODULUS * carried) % ADLER_MODULUS;
    ((joined_high << 16) | ((carried + next_low) % ADLER_MODULUS)) as u32
}
