//! Finds numbers in a FlexBuffer whose root is a map. The `flexbuffers` crate panics on a damaged one.

const INT: u8 = 1;
const UINT: u8 = 2;
const FLOAT: u8 = 3;
const INDIRECT_INT: u8 = 6;
const INDIRECT_FLOAT: u8 = 8;
const MAP: u8 = 9;
const BOOL: u8 = 26;

pub struct Options<'a> {
    bytes: &'a [u8],
    values: Cells,
    /// Each refers to a name that ends in a zero.
    keys: Cells,
    /// One for each value: its kind, and in the low bits the width of what it refers to.
    types: &'a [u8],
}

#[derive(Clone, Copy)]
struct Cells {
    start: usize,
    width: usize,
}

impl Cells {
    fn at(self, index: usize) -> Self {
        Self { start: self.start + index * self.width, ..self }
    }

    fn before(self, count: usize) -> Option<Self> {
        Some(Self { start: self.start.checked_sub(count * self.width)?, ..self })
    }

    fn unsigned(self, bytes: &[u8]) -> Option<u64> {
        let cell = bytes.get(self.start..)?.get(..self.width).filter(|_| matches!(self.width, 1 | 2 | 4 | 8))?;
        Some(cell.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    /// A reference counts backwards from its own place.
    fn follow(self, bytes: &[u8], width: usize) -> Option<Self> {
        Some(Self { start: self.start.checked_sub(self.unsigned(bytes)? as usize)?, width })
    }
}

fn width_of(packed: u8) -> usize {
    1 << (packed & 3)
}

impl<'a> Options<'a> {
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        let (front, &[packed, width]) = bytes.split_last_chunk().filter(|(_, [packed, _])| packed >> 2 == MAP)?;
        let root = Cells { start: front.len(), width: width.into() }.before(1)?;
        let values = root.follow(bytes, width_of(packed))?;
        let count = values.before(1)?.unsigned(bytes).filter(|&count| count < bytes.len() as u64)? as usize;
        let keys =
            values.before(3)?.follow(bytes, values.before(2)?.unsigned(bytes).filter(|&width| width <= 8)? as usize)?;
        Some(Self { bytes, values, keys, types: bytes.get(values.at(count).start..)?.get(..count)? })
    }

    /// None if the option is there, and is not a number.
    pub fn number(&self, name: &str, default: f64) -> Option<f64> {
        for (index, &packed) in self.types.iter().enumerate() {
            let key = self.bytes.get(self.keys.at(index).follow(self.bytes, 1)?.start..)?;
            if let Some([0, ..]) = key.strip_prefix(name.as_bytes()) {
                return self.read(self.values.at(index), packed);
            }
        }
        Some(default)
    }

    fn read(&self, cell: Cells, packed: u8) -> Option<f64> {
        let (kind, cell) = match packed >> 2 {
            kind @ INDIRECT_INT..=INDIRECT_FLOAT => {
                (kind - INDIRECT_INT + INT, cell.follow(self.bytes, width_of(packed))?)
            }
            kind => (kind, cell),
        };
        let (bits, unused) = (cell.unsigned(self.bytes)?, 64 - 8 * cell.width);
        match (kind, cell.width) {
            (INT, _) => Some(((bits << unused) as i64 >> unused) as f64),
            (UINT | BOOL, _) => Some(bits as f64),
            (FLOAT, 4) => Some(f32::from_bits(bits as u32).into()),
            (FLOAT, 8) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }
}
