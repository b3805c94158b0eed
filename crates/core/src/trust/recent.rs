//! A map that keeps what was put in last, so that a replay's memory does not follow the length of its log.

use std::hash::Hash;

use foldhash::HashMap;

/// It holds at least the newest entries that weigh `capacity` together, and at most twice that.
pub struct Recent<K, V> {
    newer: HashMap<K, (V, usize)>,
    older: HashMap<K, (V, usize)>,
    /// Of `newer`.
    weight: usize,
    capacity: usize,
}

impl<K: Hash + Eq, V> Recent<K, V> {
    pub fn new(capacity: usize) -> Self {
        Recent { newer: HashMap::default(), older: HashMap::default(), weight: 0, capacity }
    }

    /// Gives what was dropped to make room.
    pub fn insert(&mut self, key: K, value: V, weight: usize) -> Vec<V> {
        let mut dropped = Vec::new();
        if self.weight >= self.capacity {
            dropped.extend(self.older.drain().map(|(_, (value, _))| value));
            std::mem::swap(&mut self.newer, &mut self.older);
            self.weight = 0;
        }
        self.older.remove(&key);
        self.weight += weight;
        self.weight -= self.newer.insert(key, (value, weight)).map_or(0, |(_, replaced)| replaced);
        dropped
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.newer.get_mut(key).or_else(|| self.older.get_mut(key)).map(|(value, _)| value)
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let newer = self.newer.remove(key).inspect(|(_, weight)| self.weight -= weight);
        newer.or_else(|| self.older.remove(key)).map(|(value, _)| value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_entries_stay_and_every_other_is_handed_back() {
        let mut recent = Recent::new(10);
        let dropped: usize = (0..1000).map(|key| recent.insert(key, (), 1).len()).sum();
        let kept: Vec<_> = (0..1000).filter(|key| recent.remove(key).is_some()).collect();
        assert_eq!((dropped, kept), (980, (980..1000).collect()));
    }
}
