//go:build !linux

package diskqueue

// diskSpace reserves nothing outside Linux: a failed write detects a full disk.
type diskSpace struct{ dir string }

func (*diskSpace) checkFree(int64) error { return nil }

func (*diskSpace) releaseReserve() {}
