//! The CUDA code in a binary: one fat binary for each source file, each of which must run.

use crate::{Requirements, devices, translates, wrong_target};
use devrt_findings::Finding;
use devrt_format::fatbin::{Code, Form};
use devrt_target::{Isa, Target};

pub(crate) fn check(
    file: &str,
    fatbins: &[Vec<Code>],
    requirements: Requirements<'_>,
) -> Vec<Finding> {
    let too_new = |code: &Code| {
        let (driver, what) =
            (requirements.driver?, format!("the CUDA code for {} in {file}", code.target));
        match code.form {
            Form::Cubin(toolkit) => driver.check_cubin(&what, toolkit),
            Form::Ptx(version) => driver.check_ptx(&what, version),
        }
    };
    let mut findings: Vec<Finding> = Vec::new();
    for contents in fatbins.iter().filter(|contents| !contents.is_empty()) {
        // With no target required, those that it was built for stand in.
        let own = contents
            .iter()
            .map(|code| Target::Nvidia(code.target))
            .filter(|_| requirements.targets.is_empty());
        for required in
            requirements.targets.iter().copied().chain(own).filter(|t| t.isa() == Isa::Nvptx)
        {
            let runs = |code: &&Code| {
                devices(required).into_iter().all(|device| match code.form {
                    Form::Cubin(_) => Target::Nvidia(code.target).serves(device),
                    Form::Ptx(_) => translates(Target::Nvidia(code.target), device),
                })
            };
            // The driver compiles PTX only when no cubin will do.
            let found = match contents
                .iter()
                .filter(runs)
                .max_by_key(|code| (matches!(code.form, Form::Cubin(_)), code.target))
            {
                Some(code) => too_new(code),
                None => {
                    let built = contents.iter().map(|code| code.target.to_string());
                    Some(
                        wrong_target(&format!("a CUDA source in {file}"), built, required)
                            .note("its kernels would fail to launch"),
                    )
                }
            };
            let found = found.map(|found| Finding::from(found).about(required));
            findings.extend(found.filter(|found| !findings.contains(found)));
        }
    }
    findings
}
