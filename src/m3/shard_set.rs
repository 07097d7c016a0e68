//! A set of shards that is short enough for an annotation.

/// Hexadecimal digits of four shards each, lowest first, so that `f1` holds the shards 0 to 4.
#[derive(Clone, Copy)]
pub struct ShardSet<'a>(pub &'a str);

impl ShardSet<'_> {
    /// A placement can name any number, and a set must not grow with it.
    const MOST_SHARDS: u32 = 1 << 18;

    pub fn text(shards: impl Iterator<Item = u32>) -> String {
        let mut digits = vec![0_u8];
        for shard in shards.filter(|shard| *shard < Self::MOST_SHARDS) {
            let index = shard as usize / 4;
            digits.resize(digits.len().max(index + 1), 0);
            digits[index] |= 1 << (shard % 4);
        }
        digits.iter_mut().for_each(|digit| *digit = b"0123456789abcdef"[usize::from(*digit)]);
        String::from_utf8(digits).unwrap_or_default()
    }

    pub fn contains(self, shard: u32) -> bool {
        let digit = self.0.as_bytes().get(shard as usize / 4).and_then(|byte| char::from(*byte).to_digit(16));
        shard >= Self::MOST_SHARDS || digit.is_some_and(|digit| digit & (1 << (shard % 4)) != 0)
    }

    pub fn shards(self) -> Vec<u32> {
        (0..(self.0.len() as u32).saturating_mul(4).min(Self::MOST_SHARDS)).filter(|it| self.contains(*it)).collect()
    }

    pub fn count(self) -> u32 {
        self.0.chars().filter_map(|digit| digit.to_digit(16)).map(u32::count_ones).sum()
    }
}

/// For each shard, the ID of a series that M3 hashes into it.
pub fn series_by_shard(shards: u32) -> Vec<String> {
    let (mut ids, mut missing) = (vec![String::new(); shards as usize], shards);
    for id in (0_u32..).map(|number| number.to_string()) {
        let hash = murmur3::murmur3_32(&mut id.as_bytes(), 0).ok().filter(|_| missing > 0);
        let Some(place) = hash.and_then(|hash| ids.get_mut((hash % shards) as usize)) else { break };
        if place.is_empty() {
            (*place, missing) = (id, missing - 1);
        }
    }
    ids
}
