//! Generates the gRPC types from `proto/`, with no `protoc` to install.

use std::path::PathBuf;
use std::{env, fs};

const FILES: [&str; 8] = ["admin", "audit", "call", "card", "channel", "gate", "policy", "session"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let mut compiler = protox::Compiler::new(["proto"])?;
    compiler.include_source_info(true).include_imports(true);
    compiler.open_files(FILES.map(|file| format!("sayso/v1/{file}.proto")))?;

    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), compiler.encode_file_descriptor_set())?;
    tonic_prost_build::configure().compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
