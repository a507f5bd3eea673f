use crate::output::Format;
use devrt_diagnostic::{Code, Diagnostic, Result};
use serde_json::json;

/// Print the long form of a diagnostic, or list them all
#[derive(clap::Args)]
pub(crate) struct Explain {
    /// The name in `error[name]`
    code: Option<String>,
}

impl Explain {
    pub(crate) fn run(self, format: Format) -> Result<()> {
        let record = |code: &Code| json!({ "code": code, "explanation": code.explanation() });
        let Some(name) = self.code else {
            let summary = |code: &Code| {
                format!(
                    "{:23}{}\n",
                    code.name(),
                    code.explanation().lines().next().unwrap_or_default()
                )
            };
            return format.print(
                Code::ALL.iter().map(summary).collect::<String>(),
                &Code::ALL.iter().map(record).collect::<Vec<_>>(),
            );
        };
        let bare = name
            .split_once('[')
            .map_or(name.as_str(), |(_, rest)| rest.trim_end_matches([']', ':']));
        let code = Code::from_name(bare).ok_or_else(|| {
            Diagnostic::new(Code::Usage, format!("there is no diagnostic called {name}"))
                .help("`devrt explain` lists them")
        })?;
        format.print(code.explanation(), &record(&code))
    }
}
