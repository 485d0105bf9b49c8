//! Checks the indices of a gather or scatter before its kernel runs, or finds the one that the kernel has reported.

use std::ops::BitOr;

use tosajit_image::IndexCheck;

use crate::Error;

/// Fails on the first index in `bytes` that lies outside `0..=check.max`.
pub(crate) fn check(check: &IndexCheck, bytes: &[u8]) -> Result<(), Error> {
    if all_in_range(check, bytes) { Ok(()) } else { find_fault(check, bytes) }
}

fn all_in_range(check: &IndexCheck, bytes: &[u8]) -> bool {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn scan_avx2(check: &IndexCheck, bytes: &[u8]) -> bool {
            scan(check, bytes)
        }
        // SAFETY: the CPU has AVX2.
        return unsafe { scan_avx2(check, bytes) };
    }
    scan(check, bytes)
}

/// An index is in range if neither it nor `max - index` is negative. Collecting those signs takes no branch and no
/// comparison, so the loop becomes three instructions per vector with any instruction set.
#[inline(always)]
fn scan(check: &IndexCheck, bytes: &[u8]) -> bool {
    if check.width == 4 {
        let max = i32::try_from(check.max).unwrap_or(i32::MAX);
        let indices = bytes.as_chunks().0.iter().map(|&index| i32::from_le_bytes(index));
        indices.map(|index| index | max.wrapping_sub(index)).fold(0, i32::bitor) >= 0
    } else {
        let max = i64::from(check.max);
        let indices = bytes.as_chunks().0.iter().map(|&index| i64::from_le_bytes(index));
        indices.map(|index| index | max.wrapping_sub(index)).fold(0, i64::bitor) >= 0
    }
}

#[cold]
fn find_fault(check: &IndexCheck, bytes: &[u8]) -> Result<(), Error> {
    let IndexCheck { width, max, .. } = *check;
    let index_at = |position: usize| match width {
        4 => i32::from_le_bytes(bytes.as_chunks().0[position]).into(),
        _ => i64::from_le_bytes(bytes.as_chunks().0[position]),
    };
    let Some(position) = (0..bytes.len() / width).find(|&at| !(0..=max.into()).contains(&index_at(at))) else {
        return Ok(());
    };
    Err(Error::IndexOutOfRange { operator: check.operator.clone(), index: index_at(position), position, max })
}

#[cfg(test)]
mod tests {
    use tosajit_image::Place;

    use super::*;

    /// Checks 70 indices at an odd address, all 0 but `index` at `position`.
    fn verdict(width: usize, max: u32, index: i64, position: usize) -> Result<(), String> {
        let mut bytes = vec![0; 1 + 70 * width];
        bytes[1 + position * width..][..width].copy_from_slice(&index.to_le_bytes()[..width]);
        let rule =
            IndexCheck { place: Place::Input(0), count: 70, width, max, in_kernel: false, operator: "gather".into() };
        let result = check(&rule, &bytes[1..]).map_err(|error| error.to_string());
        assert_eq!(scan(&rule, &bytes[1..]), result.is_ok());
        result
    }

    #[test]
    fn a_bad_index_is_found_at_every_position() {
        let narrow = [-1, 10, i32::MIN.into(), i32::MAX.into()].map(|index| (4, index));
        let wide = [-1, 10, 1 << 32, i64::MIN, i64::MAX].map(|index| (8, index));
        for (width, index) in narrow.into_iter().chain(wide) {
            for position in 0..70 {
                assert_eq!(verdict(width, 9, 9, position), Ok(()));
                let message = format!("gather: index {index} at position {position} is out of range 0..=9");
                assert_eq!(verdict(width, 9, index, position), Err(message));
            }
        }
    }

    #[test]
    fn a_maximum_past_i32_still_refuses_negative_indices() {
        assert!(verdict(4, u32::MAX, i32::MAX.into(), 3).is_ok());
        assert!(verdict(4, u32::MAX, -1, 3).is_err());
        assert!(verdict(8, u32::MAX, u32::MAX.into(), 3).is_ok());
    }
}
