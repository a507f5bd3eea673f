//! The worker for LLVM 19.

fn main() -> std::process::ExitCode {
    devrt_llvm::serve()
}
