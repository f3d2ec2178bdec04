package diskqueue

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Headroom and reserve are each an eighth of the file system, up to these sizes.
const maxHeadroomBytes, maxReserveBytes = 16 << 20, 1 << 20

// diskSpace keeps space for the positions that delivery must save before it can
// free a segment. The queue leaves some headroom unused. In case another program
// takes that, it also holds a reserve file, which it frees when the disk is full.
type diskSpace struct {
	dir     string
	reserve *os.File
}

// checkFree returns ENOSPC unless size bytes fit beside the headroom and the reserve.
func (d *diskSpace) checkFree(size int64) error {
	var stat unix.Statfs_t
	if unix.Statfs(d.dir, &stat) != nil || stat.Blocks == 0 {
		return nil // the write itself will tell
	}
	totalBytes := int64(stat.Blocks) * int64(stat.Bsize)
	freeBytes := int64(stat.Bavail) * int64(stat.Bsize)
	reserveBytes := min(totalBytes/8, maxReserveBytes)
	requiredBytes := size + min(totalBytes/8, maxHeadroomBytes)
	if d.reserve == nil {
		requiredBytes += reserveBytes
	}
	if freeBytes < requiredBytes {
		return fmt.Errorf("%w: %d bytes are free, %d are required", unix.ENOSPC, freeBytes, requiredBytes)
	}
	if d.reserve == nil {
		d.allocateReserve(reserveBytes)
	}
	return nil
}

// allocateReserve is best effort, since not every file system has O_TMPFILE and fallocate.
func (d *diskSpace) allocateReserve(size int64) {
	file, err := os.OpenFile(d.dir, os.O_WRONLY|unix.O_TMPFILE, 0o600)
	if err == nil {
		_ = unix.Fallocate(int(file.Fd()), 0, 0, size)
		d.reserve = file
	}
}

func (d *diskSpace) releaseReserve() {
	if d.reserve != nil {
		d.reserve.Close()
		d.reserve = nil
	}
}
