//! The worker for LLVM 22.

fn main() -> std::process::ExitCode {
    devrt_llvm::serve()
}
