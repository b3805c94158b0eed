//! The `sayso.v1` API: its generated types, and the names that both ends of a connection share.

#[allow(clippy::large_enum_variant, clippy::doc_lazy_continuation, clippy::doc_overindented_list_items)]
mod v1 {
    tonic::include_proto!("sayso.v1");
}

pub use prost_types::{Duration, Timestamp};
pub use v1::*;

/// The encoded `FileDescriptorSet` of the API with its imports and comments, for reflection.
pub const FILE_DESCRIPTOR_SET: &[u8] = tonic::include_file_descriptor_set!("descriptors");

/// The largest message that either end takes.
pub const MESSAGE_BYTES_MAX: usize = 64 << 20;

/// The header in which a platform key names the person it acts as.
pub const PERSON_HEADER: &str = "sayso-person";

/// The same as binary metadata, which can carry a name that is not ASCII.
pub const PERSON_BINARY_HEADER: &str = "sayso-person-bin";

/// What somebody who has no key yet sends as one, with `GetVisitorKey`. It names no tenant and opens nothing.
pub const NO_KEY: &str = "sayso_operator_visitor";

/// Gives an enum the lower-case words that users read and write.
macro_rules! words {
    ($name:ident { $($variant:ident $word:literal),* }) => {
        impl $name {
            /// The word that users see, or `unspecified`.
            pub fn word(self) -> &'static str {
                match self {
                    Self::Unspecified => "unspecified",
                    $(Self::$variant => $word),*
                }
            }

            /// The value that a word names. No word names `Unspecified`.
            pub fn from_word(word: &str) -> Option<Self> {
                match word {
                    $($word => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

words!(Verdict { Allow "allow", Deny "deny", Ask "ask" });
words!(Outcome { Succeeded "succeeded", Failed "failed", Unknown "unknown" });
words!(Decision { Approve "approve", Deny "deny", Revise "revise", Cancel "cancel" });
words!(Scope { Once "once", Task "task", Routine "routine", Always "always" });
words!(CardState {
    Pending "pending", Approved "approved", Claimed "claimed", Succeeded "succeeded", Failed "failed",
    Unknown "unknown", Denied "denied", Revise "revise", Cancelled "cancelled", Expired "expired"
});
