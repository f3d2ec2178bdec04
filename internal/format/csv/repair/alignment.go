package repair

import "datastash/internal/format/csv"

// bestCandidate picks the best of several candidates of a row.
type bestCandidate[T any] struct {
	best        T
	top, second int
	count       int
}

func (b *bestCandidate[T]) add(candidate T, score int) {
	switch b.count++; {
	case b.count == 1 || score > b.top:
		b.best, b.top, b.second = candidate, score, b.top
	case b.count == 2 || score > b.second:
		b.second = score
	}
}

// winner is sure only if no other candidate does as well.
func (b *bestCandidate[T]) winner() (candidate T, sure bool) {
	return b.best, b.count == 1 || b.count > 1 && b.top > b.second
}

// alignment scores a row whose fields stay in their columns up to some point,
// and are shifted from there on.
type alignment struct {
	// left[i] sums the fits of the columns before i, and right[i] those from i
	// on. A clash among them makes the candidate impossible.
	left, right []int
}

const impossible = -1 << 20

func align(profiles []profile, cells []csv.Cell) alignment {
	n, shift := len(profiles), len(cells)-len(profiles)
	fit := func(column, field int) int {
		if field >= 0 && field < len(cells) {
			if score := profiles[column].fit(cells[field].Text); score > clash {
				return score
			}
		}
		return impossible
	}
	a := alignment{make([]int, n+1), make([]int, n+1)}
	for i := range n {
		a.left[i+1] = max(a.left[i]+fit(i, i), impossible)
		j := n - 1 - i
		a.right[j] = max(a.right[j+1]+fit(j, j+shift), impossible)
	}
	return a
}

// around scores all columns but those from first up to end.
func (a alignment) around(first, end int) (score int, possible bool) {
	score = a.left[first] + a.right[end]
	return score, score > impossible/2
}
