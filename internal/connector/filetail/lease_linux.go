package filetail

import (
	"os"

	"golang.org/x/sys/unix"
)

// isOpenForWriting reports whether the kernel refuses a read lease on file
// because of a writer. It is false if leases are unavailable, as they are on
// another user's file.
func isOpenForWriting(file *os.File) bool {
	descriptor := file.Fd()
	_, err := unix.FcntlInt(descriptor, unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(descriptor, unix.F_SETLEASE, unix.F_UNLCK) // closing the file releases it too
	}
	var fileSystem unix.Statfs_t
	if err != unix.EAGAIN || unix.Fstatfs(int(descriptor), &fileSystem) != nil {
		return false
	}
	// Network file systems also return EAGAIN when the server has delegated nothing.
	switch uint32(fileSystem.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return false
	}
	return true
}
