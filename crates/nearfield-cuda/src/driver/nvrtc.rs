//! NVIDIA's run-time compiler, of whichever version is installed. Only a user's own field needs it.

use std::env::var_os;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::ptr::null_mut;

use libloading::Library;
use nearfield_core::backend::DeviceError;

use super::Result;

const LIBRARY_NAMES: &[&str] = if cfg!(windows) {
    &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"]
} else {
    &["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"]
};

type Program = *mut c_void;
type Texts = *const *const c_char;
type Create =
    unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Texts, Texts) -> c_int;
type Compile = unsafe extern "C" fn(Program, c_int, Texts) -> c_int;
type Size = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type Fetch = unsafe extern "C" fn(Program, *mut u8) -> c_int;
type Destroy = unsafe extern "C" fn(*mut Program) -> c_int;

/// It stays loaded for the life of the process.
fn library() -> Result<ManuallyDrop<Library>> {
    let toolkits =
        ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(var_os).chain(["/usr/local/cuda".into()]);
    let folders = toolkits
        .map(|toolkit| PathBuf::from(toolkit).join(if cfg!(windows) { "bin" } else { "lib64" }));
    let folders = [PathBuf::new()].into_iter().chain(folders);
    let paths: Vec<PathBuf> = match var_os("NEARFIELD_NVRTC") {
        Some(path) => vec![path.into()],
        None => folders
            .flat_map(|folder| LIBRARY_NAMES.iter().map(move |name| folder.join(name)))
            .collect(),
    };
    // SAFETY: loading NVIDIA's library runs only its own initialisers.
    let found = paths.iter().find_map(|path| unsafe { Library::new(path) }.ok());
    found.map(ManuallyDrop::new).ok_or_else(|| {
        DeviceError::unavailable(
            "cuda: NVRTC was not found; install the CUDA toolkit, name its library in NEARFIELD_NVRTC, or hand in PTX",
        )
    })
}

/// Machine code for a GPU, which a driver takes even from a newer compiler; or else the log.
/// `header` is included first, as nearfield.cuh.
pub fn compile(
    source: &str,
    header: &str,
    (major, minor): (i32, i32),
) -> Result<Result<Vec<u8>, String>> {
    let texts =
        [source, header, &format!("--gpu-architecture=sm_{major}{minor}")].map(CString::new);
    let [Ok(source), Ok(header), Ok(architecture)] = texts else {
        return Ok(Err("the source holds a zero byte".into()));
    };
    let library = library()?;
    let missing = |error| DeviceError::unavailable(format!("cuda: NVRTC cannot be used: {error}"));
    let options = [&architecture, c"--std=c++17", c"--pre-include=nearfield.cuh"].map(CStr::as_ptr);
    // SAFETY: the types are those of nvrtc.h. Every text ends in a zero byte, each buffer has the
    // size that the library asks for, and the program is not used once it is destroyed.
    unsafe {
        let create = library.get::<Create>("nvrtcCreateProgram").map_err(missing)?;
        let compile = library.get::<Compile>("nvrtcCompileProgram").map_err(missing)?;
        let destroy = library.get::<Destroy>("nvrtcDestroyProgram").map_err(missing)?;
        let mut program = null_mut();
        let names = [c"nearfield.cuh".as_ptr()];
        let name = c"field.cu".as_ptr();
        if create(&mut program, source.as_ptr(), name, 1, &header.as_ptr(), names.as_ptr()) != 0 {
            return Err(DeviceError::unavailable("cuda: NVRTC cannot start a program"));
        }
        let is_compiled = compile(program, options.len() as c_int, options.as_ptr()) == 0;
        let output = if is_compiled { "nvrtcGetCUBIN" } else { "nvrtcGetProgramLog" };
        let bytes = library.get::<Size>(format!("{output}Size")).and_then(|size| {
            let fetch = library.get::<Fetch>(output)?;
            let mut len = 0;
            size(program, &mut len);
            let mut bytes = vec![0; len.max(1)];
            fetch(program, bytes.as_mut_ptr());
            Ok(bytes)
        });
        destroy(&mut program);
        let bytes = bytes.map_err(missing)?;
        let log = || String::from_utf8_lossy(&bytes).trim_end_matches(['\0', '\n']).to_owned();
        Ok(if is_compiled { Ok(bytes) } else { Err(log()) })
    }
}
