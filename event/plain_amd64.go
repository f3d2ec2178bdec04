//go:build !purego

package event

// Both copy values for as long as they are text that needs no escape, and there
// is room. They return how many they copied, and the bytes that that took.

//go:noescape
func copyPlainFields(room []byte, fields []Field) (done, size int)

//go:noescape
func copyPlainCells(room []byte, cells []Value, separator byte) (done, size int)

// copyLowered does the same in lower case, for as long as the text is ASCII.
//
//go:noescape
func copyLowered(room []byte, values []*Value) (done, size int)
