//go:build !purego

package csv

import (
	"golang.org/x/sys/cpu"

	"datastash/internal/base/mem"
)

var hasVectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPCLMULQDQ && cpu.X86.HasPOPCNT

func canMark(record string) bool { return hasVectors && mem.CanOverread(record) }

// markCells writes, for each cell, twice the offset of its end, plus 1 if it is
// quoted. doubled says that some quote is written twice. n is 0 if there is no
// room, or unless every quote opens a cell, closes one or is doubled.
//
//go:noescape
func markCells(marks []int32, record string, separator, quote byte) (n int, doubled bool)

// markLines writes base plus the offset after each of the first lines. It stops
// at the latest before one that leaves a quote open or has one in a bare cell.
//
//go:noescape
func markLines(marks []int32, text string, base int, separator, quote, lineEnd byte) (n int)
