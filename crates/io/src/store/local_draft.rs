//! A local file until it appears.

mod aligned;

use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use self::aligned::AlignedFile;
use super::local::{LocalStore, unless_absent};
use super::unfinished::unfinished;
use super::{Draft, hidden_name};

/// On Linux it has no name for as long as it can stay open, so that even a kill leaves nothing.
pub(super) struct LocalDraft {
    store: LocalStore,
    file: Option<AlignedFile>,
    hidden: PathBuf,
    is_named: bool,
}

impl LocalDraft {
    pub(super) fn create(store: LocalStore, key: &OsStr, is_private: bool) -> io::Result<Self> {
        let hidden = std::path::absolute(store.path(key))?.with_file_name(hidden_name());
        let mut options = File::options();
        options.write(true);
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(
            &mut options,
            if is_private { 0o600 } else { 0o666 },
        );
        let file = hidden.parent().and_then(|folder| system::open_nameless(folder, &options));
        let file = file.map(AlignedFile::new);
        let mut draft = Self { store, file, hidden, is_named: false };
        if draft.file.is_none() {
            let file = draft.name_by(|hidden| options.create_new(true).open(hidden))?;
            draft.file = Some(AlignedFile::new(file));
        }
        Ok(draft)
    }

    fn name_by<T>(&mut self, make: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
        let mut list = unfinished();
        let made = make(&self.hidden)?;
        list.as_mut().map(|list| list.drafts.insert(self.hidden.clone()));
        self.is_named = true;
        Ok(made)
    }

    /// Closes the file, which must then have a name.
    fn release(&mut self) -> io::Result<()> {
        let Some(mut file) = self.file.take() else { return Ok(()) };
        let file = file.completed()?;
        if self.is_named { Ok(()) } else { self.name_by(|hidden| system::link(file, hidden)) }
    }

    fn file(&mut self) -> io::Result<&mut AlignedFile> {
        self.file.as_mut().ok_or_else(|| io::Error::other("the file is closed"))
    }
}

impl Write for LocalDraft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file()?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.as_mut().map_or(Ok(()), AlignedFile::flush)
    }
}

impl Draft for LocalDraft {
    fn commit(mut self: Box<Self>, key: &OsStr) -> io::Result<()> {
        self.release()?;
        fs::rename(&self.hidden, self.store.path(key))?;
        self.is_named = false;
        unfinished().map(|mut list| list.drafts.remove(&self.hidden));
        Ok(())
    }

    fn close(&mut self, sync: bool) -> io::Result<()> {
        let (is_named, file) = (self.is_named, self.file()?.completed()?);
        if sync {
            file.sync_all()?;
        }
        if is_named || !system::may_stay_open(file) { self.release() } else { Ok(()) }
    }

    fn inherit(&mut self, old: &OsStr) -> io::Result<()> {
        let path = self.store.path(old);
        let Some(old) = unless_absent(path.metadata())? else { return Ok(()) };
        self.release()?;
        // Through a descriptor, since others may be able to put a link in the name's place.
        copy_access(&path, &old, &system::open_no_link(&self.hidden)?)
    }

    fn as_seekable(&mut self) -> Option<&mut dyn Seek> {
        Some(self.file.as_mut()?)
    }
}

impl Drop for LocalDraft {
    fn drop(&mut self) {
        if self.is_named {
            self.file = None;
            let _ = fs::remove_file(&self.hidden);
            unfinished().map(|mut list| list.drafts.remove(&self.hidden));
        }
    }
}

#[cfg(unix)]
fn copy_access(path: &Path, old: &Metadata, new: &File) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

    let mut mode = old.mode() & 0o777;
    if fchown(new, None, Some(old.gid())).is_err() || system::copy_acl(path, new).is_err() {
        // The group's rights would go to other people, who get no more than anyone.
        mode &= 0o707 | mode << 3;
    }
    // A file system without modes refuses this, and only root may give a file away.
    let _ = new.set_permissions(fs::Permissions::from_mode(mode));
    let _ = fchown(new, Some(old.uid()), None);
    Ok(())
}

#[cfg(not(unix))]
fn copy_access(_: &Path, _: &Metadata, _: &File) -> io::Result<()> {
    Ok(())
}

#[cfg(target_os = "linux")]
mod system {
    use std::fs::{File, OpenOptions};
    use std::io;
    use std::ops::Range;
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::OpenOptionsExt;
    use std::path::{Path, PathBuf};

    use rustix::fs::{self, AtFlags, CWD, FallocateFlags, OFlags, XattrFlags};
    use rustix::io::Errno;

    pub(super) fn open_nameless(folder: &Path, options: &OpenOptions) -> Option<File> {
        let file = options.clone().custom_flags(OFlags::TMPFILE.bits() as i32).open(folder);
        file.ok().filter(|file| descriptor_path(file).exists())
    }

    pub(super) fn link(file: &File, name: &Path) -> io::Result<()> {
        Ok(fs::linkat(CWD, descriptor_path(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn descriptor_path(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }

    /// Whether the process may have eight times as many files open as it has.
    pub(super) fn may_stay_open(file: &File) -> bool {
        rustix::io::fcntl_dupfd_cloexec(file, file.as_raw_fd().saturating_mul(8)).is_ok()
    }

    pub(super) fn open_no_link(path: &Path) -> io::Result<File> {
        File::options().read(true).custom_flags(OFlags::NOFOLLOW.bits() as i32).open(path)
    }

    /// Under an access control list, the group's bits in a mode are only its upper bound.
    pub(super) fn copy_acl(old: &Path, new: &File) -> io::Result<()> {
        const ACL: &str = "system.posix_acl_access";
        let mut list = vec![0; 64 << 10];
        let copied = match fs::getxattr(old, ACL, &mut list[..]) {
            Ok(size) => fs::fsetxattr(new, ACL, &list[..size], XattrFlags::empty()),
            Err(Errno::NODATA) => fs::fremovexattr(new, ACL),
            Err(error) => Err(error),
        };
        if matches!(copied, Err(Errno::NODATA | Errno::NOTSUP)) { Ok(()) } else { Ok(copied?) }
    }

    /// Gives these bytes of a file their place on the disk, and says whether it tried. The file's
    /// length stays. Only ext4 is known to gain; btrfs would stop compressing.
    pub(super) fn allocate(file: &File, bytes: Range<u64>) -> bool {
        const EXT4: fs::FsWord = 0xef53;
        let is_ext4 = fs::fstatfs(file).is_ok_and(|system| system.f_type == EXT4);
        if is_ext4 {
            // The writes will report a full disk.
            let length = bytes.end - bytes.start;
            let _ = fs::fallocate(file, FallocateFlags::KEEP_SIZE, bytes.start, length);
        }
        is_ext4
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::fs::{File, OpenOptions};
    use std::io;
    use std::path::Path;

    pub(super) fn open_nameless(_: &Path, _: &OpenOptions) -> Option<File> {
        None
    }

    pub(super) fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(super) fn may_stay_open(_: &File) -> bool {
        false
    }

    pub(super) fn open_no_link(path: &Path) -> io::Result<File> {
        File::open(path)
    }

    pub(super) fn copy_acl(_: &Path, _: &File) -> io::Result<()> {
        Ok(())
    }

    pub(super) fn allocate(_: &File, _: std::ops::Range<u64>) -> bool {
        false
    }
}
