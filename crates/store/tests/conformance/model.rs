//! A seeded history of writes, folds, erasures and takeovers, read back against a naive model.

use std::collections::BTreeMap;

use bytes::Bytes;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sayso_store::{Batch, Change, Entry, Key, Lease, Loaded, Query, TenantId};

use crate::place::*;

crate::conformance!(reads_match_a_naive_model, reads_miss_nothing_while_folds_run);

#[derive(Default)]
struct Model {
    entries: Vec<(Entry, Vec<u64>)>,
    records: BTreeMap<Key, Bytes>,
}

fn any_key(rng: &mut StdRng) -> Key {
    key([0, 0x7f, 0x80, 0xff][rng.random_range(0..4)], rng.random_range(0..20))
}

/// Some terms are on most entries and some on few; half are negative as SQL integers.
fn any_term(rng: &mut StdRng) -> u64 {
    let among = [2, 12, 400][rng.random_range(0..3)];
    rng.random_range(0..among as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn any_bytes(rng: &mut StdRng) -> Option<Bytes> {
    let length = if rng.random_bool(0.005) { 40_000 } else { rng.random_range(0..30) };
    rng.random_bool(0.8).then(|| vec![rng.random(); length].into())
}

impl Model {
    fn write(&mut self, rng: &mut StdRng) -> Batch {
        let mut batch = Batch::default();
        let most = [3, 20, 500][rng.random_range(0..3)];
        for _ in 0..rng.random_range(0..most) {
            let (seq, at) = self.head();
            let (leaf, detail) = (any_bytes(rng).unwrap_or_default(), any_bytes(rng));
            let entry = Entry { seq: seq + 1, at: at + i64::from(rng.random_bool(0.05)) * 3, leaf, detail };
            let terms: Vec<_> = (0..rng.random_range(0..6)).map(|_| any_term(rng)).collect();
            self.entries.push((entry.clone(), terms.clone()));
            batch.entries.push((entry, terms));
        }
        for _ in 0..rng.random_range(0..12) {
            let (key, value) = (any_key(rng), any_bytes(rng));
            self.records.remove(&key);
            self.records.extend(value.clone().map(|value| (key, value)));
            batch.changes.push(Change { key, value, expires_at: None });
        }
        batch
    }

    fn head(&self) -> (u64, i64) {
        self.entries.last().map_or((0, 0), |(entry, _)| (entry.seq, entry.at))
    }

    fn any_seq(&self, rng: &mut StdRng) -> u64 {
        match rng.random_range(0..8) {
            0 => 0,
            1 => u64::MAX,
            2 => self.head().0.saturating_sub(rng.random_range(0..20)),
            _ => rng.random_range(0..self.head().0 + 3),
        }
    }

    fn erase(&mut self, wanted: impl Fn(u64) -> bool) -> u64 {
        let entries = self.entries.iter_mut().filter(|(entry, _)| wanted(entry.seq));
        entries.filter_map(|(entry, _)| entry.detail.take()).count() as u64
    }

    async fn compare(&self, lease: &Lease, tenant: TenantId, rng: &mut StdRng) {
        let (last_seq, last_at) = self.head();
        let resident = self.records.clone().into_iter().filter(|(key, _)| key[0] < 0x80).collect();
        assert_eq!(lease.load(tenant).await, Ok(Some(Loaded { last_seq, last_at, resident })));

        let keys: Vec<_> = (0..7).map(|_| any_key(rng)).collect();
        let want = keys.iter().map(|key| self.records.get(key).cloned()).collect();
        assert_eq!(lease.get(tenant, &keys).await, Ok(want));

        let entries = || self.entries.iter().map(|(entry, _)| entry);
        let seqs = self.any_seq(rng)..=self.any_seq(rng);
        let bytes_max = [0, 500, 100_000, usize::MAX][rng.random_range(0..4)];
        let (mut want, mut bytes) = (Vec::new(), 0);
        for entry in entries().filter(|entry| seqs.contains(&entry.seq)) {
            bytes += entry.leaf.len() + entry.detail.as_ref().map_or(0, Bytes::len);
            if want.is_empty() || bytes <= bytes_max {
                want.push(entry.clone());
            }
        }
        assert!(lease.entries(tenant, seqs.clone(), bytes_max).await == Ok(want), "{seqs:?} in {bytes_max}");

        let seqs: Vec<_> = (0..6).map(|_| self.any_seq(rng)).collect();
        let want = seqs.iter().filter_map(|seq| entries().find(|entry| entry.seq == *seq).cloned()).collect();
        assert!(lease.entries_at(tenant, &seqs).await == Ok(want), "{seqs:?}");

        for at in [rng.random_range(-1..last_at + 3), last_at, last_at + 1] {
            let want = entries().find(|entry| entry.at >= at).map_or(last_seq + 1, |entry| entry.seq);
            assert_eq!(lease.seq_at(tenant, at).await, Ok(want), "at {at}");
        }

        for _ in 0..4 {
            let mut all = vec![Vec::new(); rng.random_range(0..4)];
            for group in &mut all {
                let count = if rng.random_bool(0.03) { 0 } else { rng.random_range(1..4) };
                group.extend((0..count).map(|_| any_term(rng)));
            }
            let seqs = if rng.random() { 0..=u64::MAX } else { self.any_seq(rng)..=self.any_seq(rng) };
            let limit = [0, 1, 50, usize::MAX][rng.random_range(0..4)];
            let query = Query { all, seqs, newest_first: rng.random(), limit };
            assert_eq!(lease.search(tenant, query.clone()).await, Ok(self.search(&query)), "{query:?}");
        }
    }

    fn search(&self, query: &Query) -> Vec<u64> {
        let matches =
            |terms: &[u64]| query.all.iter().all(|group| group.iter().any(|term| terms.contains(term)));
        let found =
            self.entries.iter().filter(|(entry, terms)| query.seqs.contains(&entry.seq) && matches(terms));
        let mut seqs: Vec<_> = found.map(|(entry, _)| entry.seq).collect();
        if query.newest_first {
            seqs.reverse();
        }
        seqs.truncate(query.limit);
        seqs
    }
}

/// Two tenants of one shard use the same keys, terms and seqs, so this also shows that they are walls.
async fn reads_match_a_naive_model(place: Place) {
    let rng = &mut StdRng::seed_from_u64(7420);
    let (store, _) = place.acme().await;
    let mut lease = tenant(&store, NEIGHBOUR, "neighbour").await;
    let mut models = [(ACME, Model::default()), (NEIGHBOUR, Model::default())];
    for _ in 0..250 {
        let (tenant, model) = &mut models[rng.random_range(0..2)];
        let committed = commit(&lease, *tenant, model.write(rng));
        model.compare(&lease, *tenant, rng).await;
        committed.await.unwrap();
        match rng.random_range(0..20) {
            0..=7 => store.fold().await.unwrap(),
            8 => lease = take(&store, *tenant).await,
            9 => {
                let seqs: Vec<_> = (0..30).map(|_| model.any_seq(rng)).collect();
                assert_eq!(lease.erase(*tenant, &seqs).await, Ok(model.erase(|seq| seqs.contains(&seq))));
            }
            10 => {
                let (from, to) = (model.any_seq(rng), model.any_seq(rng).min(model.head().0 + 3));
                let want = model.erase(|seq| (from..=to).contains(&seq));
                assert_eq!(lease.erase(*tenant, &Vec::from_iter(from..=to)).await, Ok(want));
            }
            _ => continue,
        }
        model.compare(&lease, *tenant, rng).await;
    }
    store.close().await.unwrap();

    let lease = take(&place.open().await, ACME).await;
    for (tenant, model) in &models {
        assert!(log(&lease, *tenant).await.iter().eq(model.entries.iter().map(|(entry, _)| entry)));
        model.compare(&lease, *tenant, rng).await;
    }
}

async fn reads_miss_nothing_while_folds_run(place: Place) {
    let (store, lease) = place.acme().await;
    let folds = async {
        loop {
            store.fold().await.unwrap();
        }
    };
    let writes = async {
        for round in 0..120 {
            let committed = commit(&lease, ACME, batch(5 * round + 1..=5 * round + 5));
            assert_holds(&lease, ACME, 5 * round + 5).await;
            assert_eq!(lease.seq_at(ACME, 50 * round as i64 + 1).await, Ok(5 * round + 1));
            if round % 3 == 2 {
                committed.await.unwrap();
            }
        }
    };
    tokio::select! {
        () = folds => {}
        () = writes => {}
    }
    assert!(place.count("log").await > 1, "folds ran meanwhile");
    assert_holds(&take(&store, ACME).await, ACME, 600).await;
}
