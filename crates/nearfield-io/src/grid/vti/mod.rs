//! VTK's XML format for ImageData, which ParaView opens. In its arrays x runs fastest.

mod ascii;
mod binary;
mod document;
mod read;
mod tag;
mod write;

use memchr::memmem;
pub(super) use read::read;
pub(super) use write::write;

/// Whether a file that starts so is ImageData, and not another of VTK's XML formats.
pub(crate) fn is_vti(head: &[u8]) -> bool {
    let is_xml = head.trim_ascii_start().starts_with(b"<");
    let Some(start) = is_xml.then(|| memmem::find(head, b"<VTKFile")).flatten() else {
        return false;
    };
    let tag = head[start..].split(|&byte| byte == b'>').next().unwrap_or_default();
    tag.split(|byte| matches!(byte, b'"' | b'\'')).any(|value| value == b"ImageData")
}
