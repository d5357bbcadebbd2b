package target

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// openInRoot is [os.OpenInRoot] in one call, and not two for each folder. That follows links, and says why if this one fails.
func openInRoot(root, name string) (*os.File, error) {
	if !filepath.IsLocal(name) {
		return os.OpenInRoot(root, name)
	}
	path := filepath.Join(root, name)
	file, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_RDONLY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	switch {
	case err == nil:
		return os.NewFile(uintptr(file), path), nil
	case errors.Is(err, unix.ENOENT):
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return os.OpenInRoot(root, name)
}

// moveIfFree renames a file in one call, unless the name is taken or the file system cannot.
func moveIfFree(from, to string) (moved bool) {
	return unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE) == nil
}

// startWriting has the disk take a file's bytes now, so that its sync has less to wait for.
func startWriting(file *os.File) {
	_ = unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE) // the sync reports any failure
}
