use crate::output::{self, Format};
use devrt_diagnostic::Result;
use devrt_probe::{Device, Driver, Kind, Node};

/// Show this node's GPUs and CPU, the default first
#[derive(clap::Args)]
pub(crate) struct Devices {
    /// Print only the target of the default device of this type
    #[arg(long = "type", value_enum, value_name = "TYPE")]
    kind: Option<Type>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Type {
    Gpu,
    Cpu,
}

impl Devices {
    pub(crate) fn run(self, format: Format) -> Result<()> {
        let (node, kind) = match self.kind {
            None => return Node::probe().and_then(|node| format.print(sections(&node), &node)),
            Some(Type::Gpu) => (Node::probe()?, Kind::Gpu),
            Some(Type::Cpu) => (Node::without_gpus(), Kind::Cpu),
        };
        let device = node.default_of(kind)?;
        node.warnings().for_each(|warning| eprintln!("{warning}"));
        format.print(device.target, device)
    }
}

/// The devices and the drivers, as text.
pub(crate) fn sections(node: &Node) -> String {
    let device = |Device { kind, target, count, name }: &Device| {
        vec![kind.to_string(), target.to_string(), format!("{count} x {name}")]
    };
    let driver = |it: &Driver| vec![it.name.to_owned(), format!("{} {}", it.path, it.detail)];
    output::section("devices", &node.devices.iter().map(device).collect::<Vec<_>>())
        + &output::section("drivers", &node.drivers.iter().map(driver).collect::<Vec<_>>())
}
