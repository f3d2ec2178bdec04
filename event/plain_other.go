//go:build !amd64 || purego

package event

// Without vector instructions, the callers' own loops take every value.

func copyPlainFields([]byte, []Field) (done, size int) { return 0, 0 }

func copyPlainCells([]byte, []Value, byte) (done, size int) { return 0, 0 }

func copyLowered([]byte, []*Value) (done, size int) { return 0, 0 }
