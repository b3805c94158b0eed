//! Where a stream stands. A position is an event's seq, moved by an offset once its tenant has been restored.

use futures_util::TryStreamExt;
use sayso_core::Tenant;
use tonic::Code;

use super::Streamed;
use crate::status::{Result, status};

#[derive(Clone, Copy)]
pub struct Positions {
    offset: u64,
    pub last_seq: u64,
}

impl Positions {
    pub fn of(tenant: &Tenant) -> Positions {
        Positions { offset: tenant.position_offset(), last_seq: tenant.seq() }
    }

    /// The seq that a stream resumes after. Position 0 is always the start.
    pub fn seq(self, position: u64) -> Result<u64> {
        let Positions { offset, last_seq } = self;
        let seq = position.checked_sub(offset).filter(|seq| (1..=last_seq).contains(seq));
        seq.or((position == 0).then_some(0)).ok_or_else(|| {
            let cause = match offset {
                0 => format!("the log ends at event {last_seq}"),
                _ => format!(
                    "the log was restored from a backup, and an event's position is now its seq plus {offset}"
                ),
            };
            status(Code::OutOfRange, "out_of_range", &format!("{cause}; start again from 0"))
        })
    }

    /// Turns the seqs in a stream's items into positions.
    pub fn applied<T: 'static, const N: usize>(
        self,
        items: Streamed<T>,
        seqs: fn(&mut T) -> [&mut u64; N],
    ) -> Streamed<T> {
        if self.offset == 0 {
            return items;
        }
        Box::pin(items.map_ok(move |mut item| {
            seqs(&mut item).into_iter().filter(|seq| **seq > 0).for_each(|seq| *seq += self.offset);
            item
        }))
    }
}
