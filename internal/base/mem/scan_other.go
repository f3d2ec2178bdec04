//go:build !amd64 || purego

package mem

// Match sets bit i where s[i] is a or b, for the first 64 bytes of s.
func Match(s string, a, b byte) uint64 { return matchPortable(s, a, b) }

// CopyPlain copies s to dst up to the first byte that JSON must escape, and
// returns the count. It may overwrite dst beyond that.
func CopyPlain(dst []byte, s string) int { return copyPlainPortable(dst, s) }

func flipCase(dst []byte, s string, first byte) bool { return flipCasePortable(dst, s, first) }
