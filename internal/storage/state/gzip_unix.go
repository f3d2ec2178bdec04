//go:build unix

package state

import (
	"os"
	"syscall"
)

// registerWriter takes a shared lock that lasts until file is closed. It first
// calls ifOnlyWriter, unless another writer holds such a lock.
func registerWriter(file *os.File, ifOnlyWriter func() error) (err error) {
	descriptor := int(file.Fd())
	if syscall.Flock(descriptor, syscall.LOCK_EX|syscall.LOCK_NB) != syscall.EWOULDBLOCK {
		err = ifOnlyWriter()
	}
	_ = syscall.Flock(descriptor, syscall.LOCK_SH|syscall.LOCK_NB) // not all file systems have locks
	return err
}
