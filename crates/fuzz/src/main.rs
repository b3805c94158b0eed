//! Hands the target that SAYSO_FUZZ_TARGET names to libFuzzer. `tests/fuzz` builds and runs it.

#![no_main]

use std::sync::LazyLock;

use sayso_fuzz::{TARGETS, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let wanted = std::env::var("SAYSO_FUZZ_TARGET").unwrap_or_default();
    TARGETS.into_iter().find(|(name, _)| *name == wanted).expect("SAYSO_FUZZ_TARGET names a target").1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    TARGET(input);
});
