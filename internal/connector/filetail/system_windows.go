package filetail

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// getInode returns the volume and the file's index, joined by a colon.
func getInode(path string, _ fs.FileInfo) string {
	file, err := openShared(path)
	if err != nil {
		return path
	}
	defer file.Close()
	var info syscall.ByHandleFileInformation
	if syscall.GetFileInformationByHandle(syscall.Handle(file.Fd()), &info) != nil {
		return path
	}
	return fmt.Sprintf("%d:%d-%d-%d", info.VolumeSerialNumber, info.VolumeSerialNumber, info.FileIndexLow, info.FileIndexHigh)
}

// openShared lets others rename and delete the file while it is open.
func openShared(path string) (*os.File, error) {
	name, err := syscall.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	const share = syscall.FILE_SHARE_READ | syscall.FILE_SHARE_WRITE | syscall.FILE_SHARE_DELETE
	handle, err := syscall.CreateFile(name, syscall.GENERIC_READ, share, nil, syscall.OPEN_EXISTING, syscall.FILE_ATTRIBUTE_NORMAL, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(handle), path), nil
}

func descriptorLimit() int { return 1 << 16 }
