//! A stand-in for `ptxas` that embeds the PTX in the cubin, for the simulated GPU to find.
//!
//! It is installed as `bin/ptxas` of a mirrored toolkit, and leaves all judgement to the real
//! assembler, which is `ptxas.real` in the same folder.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs};

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("devrt-sim: ptxas: {error}");
        ExitCode::FAILURE
    })
}

fn run() -> io::Result<ExitCode> {
    let real = env::current_exe()?.with_file_name("ptxas.real");
    let mut arguments: Vec<OsString> = env::args_os().skip(1).collect();
    let folder = tempfile::tempdir()?;
    if let Some((index, ptx)) = find_input(&arguments)? {
        let name = Path::new(&arguments[index]).file_name().unwrap_or_default();
        let copy = folder.path().join(name);
        fs::write(&copy, devrt_sim::carrier::embed(&ptx))?;
        arguments[index] = copy.into();
    }
    let status = Command::new(&real).args(arguments).status().map_err(|error| {
        io::Error::new(error.kind(), format!("cannot run {}: {error}", real.display()))
    })?;
    Ok(status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
}

/// Finds the input by its contents, which spares us a table of the options that take a value.
fn find_input(arguments: &[OsString]) -> io::Result<Option<(usize, Vec<u8>)>> {
    for (index, argument) in arguments.iter().enumerate() {
        if index > 0 && matches!(arguments[index - 1].to_str(), Some("-o" | "--output-file")) {
            continue;
        }
        if argument == "-" {
            let mut ptx = Vec::new();
            io::stdin().read_to_end(&mut ptx)?;
            return Ok(Some((index, ptx)));
        }
        if let Ok(contents) = fs::read(argument)
            && memchr::memmem::find(&contents, b".version").is_some()
        {
            return Ok(Some((index, contents)));
        }
    }
    Ok(None)
}
