mod fixes;
mod survey;

use super::{devices, list, shared};
use crate::output::{self, Format};
use devrt_diagnostic::{Result, count};
use std::process::ExitCode;
use survey::{Problem, Survey};

/// Find the compilers, toolkits, runtimes and devices, and say which go together
///
/// The status is 1 if some target has no working combination, or a driver or a store is broken.
#[derive(clap::Args)]
pub(crate) struct Doctor {
    /// The targets to judge [default: this node's]
    #[arg(long, value_name = "LIST")]
    arch: Vec<String>,
}

impl Doctor {
    pub(crate) fn run(self, format: Format) -> Result<ExitCode> {
        let survey = Survey::take(shared::targets(&self.arch)?)?;
        format.print(text(&survey), &survey)?;
        Ok(if survey.healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn text(survey: &Survey) -> String {
    let or =
        |part: &Option<String>, absent: &str| part.clone().unwrap_or_else(|| absent.to_owned());
    let compilers = survey.compilers.iter().map(|it| {
        (vec![it.path.clone(), or(&it.version, ""), or(&it.libomptarget, "")], &it.problems)
    });
    let toolkits =
        survey.toolkits.iter().map(|it| (vec![it.path.clone(), or(&it.version, "")], &it.problems));
    let stores = survey.stores.iter().map(|it| {
        (vec![it.path.clone(), it.role.to_owned(), count(it.variants, "variant")], &it.problems)
    });
    let combinations = survey.combinations.iter().map(|it| {
        let verdict = if it.works { "works" } else { "fails" }.to_owned();
        let parts =
            [it.target.to_string(), it.clang.clone(), or(&it.cuda, "-"), or(&it.runtime, "")];
        ([verdict].into_iter().chain(parts).collect(), &it.problems)
    });
    let entries: Vec<_> = survey.stores.iter().flat_map(|store| store.entries.clone()).collect();
    let verdict = if survey.healthy {
        "every target has a working combination"
    } else {
        "something needs fixing"
    };
    [
        section("compilers", compilers.collect()),
        section("CUDA toolkits", toolkits.collect()),
        section("stores", stores.collect()),
        output::section("runtimes and libraries", &list::matrix(&entries)),
        devices::sections(&survey.node),
        section("combinations", combinations.collect()),
        section("verdict", vec![(vec![verdict.to_owned()], &survey.problems)]),
    ]
    .concat()
}

/// A table, with each row's problems under it.
fn section(title: &str, items: Vec<(Vec<String>, &Vec<Problem>)>) -> String {
    let with_problems = |(row, problems): (Vec<String>, &Vec<Problem>)| {
        let lines = problems.iter().flat_map(|Problem { problem, fix }| {
            [vec![format!("  {problem}")], vec![format!("    fix: {fix}")]]
        });
        [row].into_iter().chain(lines).collect::<Vec<_>>()
    };
    output::section(title, &items.into_iter().flat_map(with_problems).collect::<Vec<_>>())
}
