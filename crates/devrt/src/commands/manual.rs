use crate::cli::Cli;
use clap::CommandFactory;
use clap_complete::Shell;
use devrt_diagnostic::{IoContext, Result};
use devrt_toolchain::files;
use std::path::{Path, PathBuf};

/// Where each shell looks, under a `share` folder.
const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions/devrt"),
    (Shell::Fish, "fish/vendor_completions.d/devrt.fish"),
    (Shell::Zsh, "zsh/site-functions/_devrt"),
];

/// Write the man pages and shell completions
#[derive(clap::Args)]
pub(crate) struct Manual {
    /// The folder to write under, such as ~/.local/share
    share: PathBuf,
}

impl Manual {
    pub(crate) fn run(self) -> Result<()> {
        let mut command = Cli::command().disable_help_subcommand(true);
        for (shell, file) in COMPLETIONS {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command, "devrt", &mut script);
            files::write_atomically(&self.share.join(file), &script)?;
        }
        write_pages(command, &self.share.join("man/man1"))
    }
}

fn write_pages(command: clap::Command, folder: &Path) -> Result<()> {
    command.get_subcommands().try_for_each(|inner| write_pages(inner.clone(), folder))?;
    let page = clap_mangen::Man::new(command).source(concat!("devrt ", env!("CARGO_PKG_VERSION")));
    let (path, mut text) = (folder.join(page.get_filename()), Vec::new());
    page.render(&mut text).cannot("write", &path)?;
    files::write_atomically(&path, &text)
}
