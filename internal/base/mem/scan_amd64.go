//go:build !purego

package mem

import "unsafe"

// The vector code is SSE2, which every amd64 has. It reads whole steps of 32 or 64 bytes.

// CanOverread reports whether the 64 bytes after s are in the memory page of its last
// byte, so that assembly may load them. Fixed-size loads avoid a branch on len(s).
func CanOverread(s string) bool {
	last := uintptr(unsafe.Pointer(unsafe.StringData(s))) + uintptr(len(s)) - 1
	return len(s) > 0 && last%4096 < 4096-64
}

// Match sets bit i where s[i] is a or b, for the first 64 bytes of s.
func Match(s string, a, b byte) uint64 {
	if len(s) >= 64 || CanOverread(s) {
		return matchVector(unsafe.StringData(s), len(s), a, b)
	}
	return matchPortable(s, a, b)
}

// CopyPlain copies s to dst up to the first byte that JSON must escape, and
// returns the count. It may overwrite dst beyond that.
func CopyPlain(dst []byte, s string) int {
	if CanOverread(s) && len(dst) >= len(s)+Slack {
		return copyPlainVector(unsafe.SliceData(dst), unsafe.StringData(s), len(s))
	}
	return copyPlainPortable(dst, s)
}

func flipCase(dst []byte, s string, first byte) bool {
	if CanOverread(s) && len(dst) >= len(s)+Slack {
		return flipCaseVector(unsafe.SliceData(dst), unsafe.StringData(s), len(s), first)
	}
	return flipCasePortable(dst, s, first)
}

//go:noescape
func matchVector(src *byte, n int, a, b byte) uint64

//go:noescape
func copyPlainVector(dst, src *byte, n int) int

//go:noescape
func flipCaseVector(dst, src *byte, n int, first byte) bool
