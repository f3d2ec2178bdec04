//go:build !amd64 || purego

package csv

// Without vector code, the callers' own loops do all the work.
const hasVectors = false

func canMark(string) bool                                  { return false }
func markCells([]int32, string, byte, byte) (int, bool)    { return 0, false }
func markLines([]int32, string, int, byte, byte, byte) int { return 0 }
