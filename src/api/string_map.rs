//! A small map of text, such as labels. A cluster has dozens, and as trees they would be a third of its memory.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

/// Sorted by key. A change builds it anew, so `extend` is quicker than many an `insert`.
#[derive(Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(from = "BTreeMap<String, String>")]
#[schemars(inline, with = "BTreeMap<String, String>", description = "")]
pub struct StringMap {
    /// Each key, and then its value.
    text: Box<str>,
    /// Where each key begins, where its value begins, and where that ends.
    bounds: Box<[[usize; 3]]>,
}

impl StringMap {
    fn at(&self, [key, value, end]: [usize; 3]) -> (&str, &str) {
        (&self.text[key..value], &self.text[value..end])
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.bounds.iter().map(|bounds| self.at(*bounds))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|(key, _)| key)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        let index = self.bounds.binary_search_by_key(&key, |bounds| self.at(*bounds).0).ok()?;
        Some(self.at(self.bounds[index]).1)
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.bounds.is_empty()
    }

    pub fn insert(&mut self, key: impl AsRef<str>, value: impl AsRef<str>) {
        self.extend([(key, value)]);
    }

    pub fn extend(&mut self, entries: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) {
        let added: Vec<_> = entries.into_iter().collect();
        *self = self.iter().chain(added.iter().map(|(key, value)| (key.as_ref(), value.as_ref()))).collect();
    }

    pub fn remove(&mut self, key: &str) {
        *self = self.iter().filter(|(known, _)| *known != key).collect();
    }
}

/// Of equal keys, the last counts.
impl<K: AsRef<str>, V: AsRef<str>> FromIterator<(K, V)> for StringMap {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let given: Vec<_> = entries.into_iter().collect();
        let sorted: BTreeMap<_, _> = given.iter().map(|(key, value)| (key.as_ref(), value.as_ref())).collect();
        let mut text = String::with_capacity(sorted.iter().map(|(key, value)| key.len() + value.len()).sum());
        let bounds = sorted.into_iter().map(|(key, value)| {
            let start = text.len();
            text.extend([key, value]);
            [start, start + key.len(), text.len()]
        });
        Self { bounds: bounds.collect(), text: text.into() }
    }
}

impl<const N: usize> From<[(&str, &str); N]> for StringMap {
    fn from(entries: [(&str, &str); N]) -> Self {
        entries.into_iter().collect()
    }
}

impl From<BTreeMap<String, String>> for StringMap {
    fn from(map: BTreeMap<String, String>) -> Self {
        map.into_iter().collect()
    }
}

impl From<StringMap> for BTreeMap<String, String> {
    fn from(map: StringMap) -> Self {
        map.iter().map(|(key, value)| (key.into(), value.into())).collect()
    }
}

impl Serialize for StringMap {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl fmt::Debug for StringMap {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_map().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn it_behaves_as_a_tree_does(changes: Vec<(u8, Option<String>)>) {
            let (mut map, mut tree) = (StringMap::default(), BTreeMap::new());
            for (number, value) in changes {
                let key = ["", "a", "ab", "é", "b/c"][usize::from(number) % 5];
                match value {
                    Some(value) => {
                        map.insert(key, &value);
                        tree.insert(key, value);
                    }
                    None => {
                        map.remove(key);
                        tree.remove(key);
                    }
                }
                prop_assert_eq!(map.get(key), tree.get(key).map(String::as_str));
                prop_assert_eq!(serde_json::to_string(&map)?, serde_json::to_string(&tree)?);
                prop_assert_eq!(&StringMap::deserialize(json!(tree))?, &map);
            }
        }
    }
}
