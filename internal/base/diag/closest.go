package diag

import "strings"

// Closest returns the known name that name is most likely a slip for.
func Closest(name string, known []string) (string, bool) {
	best, bestDistance := "", len(name)/3+2
	name = strings.ToLower(name[:min(len(name), 100)])
	for _, candidate := range known {
		if d := distance(name, strings.ToLower(candidate)); d < bestDistance && d < len(candidate) {
			best, bestDistance = candidate, d
		}
	}
	return best, best != ""
}

// IsSlip reports whether name is at most one keystroke from known, in any letter case.
func IsSlip(name, known string) bool {
	return distance(strings.ToLower(name), strings.ToLower(known)) <= 1
}

// distance counts insertions, deletions, changes and swaps of neighbours.
func distance(a, b string) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j <= len(b); j++ {
			row[j] = 1 + min(last[j], row[j-1], last[j-1])
			if a[i-1] == b[j-1] {
				row[j] = min(row[j], last[j-1])
			} else if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
		older, last, row = last, row, older
	}
	return last[len(b)]
}
