//! A card's steps, which seldom change, and their marks, which change with each claim and report.

use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};

use crate::call::Outcome;
use crate::digest::Digest;
use crate::ledger::Charge;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub same: Digest,
    pub asked: bool,
    pub is_read: bool,
    pub charge: Charge,
}

/// Several steps are a record of their own, so that a claim does not write them all again.
pub(crate) fn are_stored_apart(steps: &[Step]) -> bool {
    steps.len() > 1
}

pub(crate) fn write_unless_apart<S: Serializer>(steps: &Arc<[Step]>, writer: S) -> Result<S::Ok, S::Error> {
    writer.collect_seq(if are_stored_apart(steps) { &[] } else { &steps[..] })
}

/// One byte for each step.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Marks(#[serde(with = "serde_bytes")] Vec<u8>);

const CLAIMED: u8 = 1;
/// Its result is a record of its own.
const RESULT: u8 = 2;
const OUTCOMES: [(Outcome, u8); 3] = [(Outcome::Succeeded, 4), (Outcome::Failed, 8), (Outcome::Unknown, 16)];

impl Marks {
    pub(crate) fn new(steps: usize) -> Marks {
        Marks(vec![0; steps])
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_claimed(&self, step: usize) -> bool {
        self.has(step, CLAIMED)
    }

    pub fn outcome(&self, step: usize) -> Option<Outcome> {
        OUTCOMES.into_iter().find(|(_, bit)| self.has(step, *bit)).map(|(outcome, _)| outcome)
    }

    pub(crate) fn are_all_claimed(&self) -> bool {
        !self.0.contains(&0)
    }

    pub(crate) fn are_all_reported(&self) -> bool {
        self.are_all_claimed() && !self.0.contains(&CLAIMED)
    }

    pub(crate) fn has_result(&self, step: usize) -> bool {
        self.has(step, RESULT)
    }

    pub(crate) fn with_results(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).filter(|step| self.has_result(*step))
    }

    /// The steps that have been claimed since `earlier`.
    pub(crate) fn claimed_since(&self, earlier: &Marks) -> impl Iterator<Item = usize> {
        let pairs = self.0.iter().zip(&earlier.0).enumerate();
        pairs.filter(|(_, (now, before))| **before == 0 && **now != 0).map(|(step, _)| step)
    }

    pub(crate) fn claim(&mut self, step: usize) {
        self.set(step, CLAIMED);
    }

    pub(crate) fn report(&mut self, step: usize, outcome: Outcome) {
        OUTCOMES
            .into_iter()
            .filter(|(listed, _)| *listed == outcome)
            .for_each(|(_, bit)| self.set(step, bit));
    }

    pub(crate) fn add_result(&mut self, step: usize) {
        self.set(step, RESULT);
    }

    pub(crate) fn drop_results(&mut self) {
        self.0.iter_mut().for_each(|mark| *mark &= !RESULT);
    }

    fn has(&self, step: usize, bit: u8) -> bool {
        self.0.get(step).is_some_and(|mark| mark & bit != 0)
    }

    fn set(&mut self, step: usize, bit: u8) {
        self.0.get_mut(step).into_iter().for_each(|mark| *mark |= bit);
    }
}
