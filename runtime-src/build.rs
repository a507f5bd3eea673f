//! Lists the manifest and everything in `openmp/`, so that a new source cannot be left out.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=openmp");
    let mut paths = vec!["runtime.toml".to_owned()];
    for entry in fs::read_dir("openmp")? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if name.ends_with(".cpp") || name.ends_with(".h") {
            paths.push(format!("openmp/{name}"));
        }
    }
    paths.sort();

    let mut list = String::from("&[\n");
    for path in paths {
        let file = format!(r#"concat!(env!("CARGO_MANIFEST_DIR"), "/", {path:?})"#);
        writeln!(list, "({path:?}, include_bytes!({file})),")?;
    }
    list.push(']');
    fs::write(Path::new(&env::var("OUT_DIR")?).join("files.rs"), list)?;
    Ok(())
}
