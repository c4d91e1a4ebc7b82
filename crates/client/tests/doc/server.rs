// Starts a server for an example in the docs, which includes this expression.
//
// An example runs from a temporary folder, so the module is not beside it. Cargo lists the folder in
// which it has built the module as a place for shared libraries.
{
    let folders = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let built = std::env::split_paths(&folders).filter(|folder| folder.ends_with("deps"));
    let built = built.map(|folder| folder.join("libbloomline.so")).find(|path| path.exists());
    let given = std::env::var_os("BLOOMLINE_MODULE").map(|_| harness::module_path());
    let module = given.or(built).expect("a module that Cargo has built");
    harness::Launch::with_module(Some(module)).settings("bf-mirror-lease 300").start()
}
