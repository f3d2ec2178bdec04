package keyset

import (
	"maps"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestDuplicatesMatchAMap(t *testing.T) {
	const rowCount = 200_000
	for _, budget := range []int{1, 1 << 20, MemoryBudget} {
		random := rand.New(rand.NewPCG(uint64(budget), 0))
		keys := make([]int, rowCount)
		firsts, expected := map[int]Position{}, map[Position]Position{}
		getPosition := func(row int) Position {
			return Position{Source: uint32(row / 1000), Offset: int64(row % 1000 / 2), Index: uint32(row % 2)}
		}
		for row := range keys {
			keys[row] = random.IntN(rowCount * 4)
			if first, isRepeated := firsts[keys[row]]; isRepeated {
				expected[getPosition(row)] = first
			} else {
				firsts[keys[row]] = getPosition(row)
			}
		}
		set := Set{Budget: budget}
		writers := []*Writer{set.NewWriter(), set.NewWriter()}
		for i, row := range random.Perm(rowCount) {
			writers[i%2].Add([]byte(strconv.Itoa(keys[row])), getPosition(row))
		}
		found := map[Position]Position{}
		err := set.VisitDuplicates(func(duplicate, first Position) { found[duplicate] = first })
		if err != nil || !maps.Equal(found, expected) || (set.file != nil) != (budget < MemoryBudget) {
			t.Errorf("budget %d: %d duplicates, expected %d; error %v; %d bytes spilled", budget, len(found), len(expected), err, set.fileSize)
		}
		set.Close()
	}
}

func TestFileSizeIsLimited(t *testing.T) {
	set := &Set{Budget: 1, MaxFileSize: 64 << 10}
	defer set.Close()
	writer := set.NewWriter()
	for offset := range int64(10_000) {
		writer.Add([]byte("key"), Position{Offset: offset})
	}
	if err := set.VisitDuplicates(func(_, _ Position) {}); err == nil || set.fileSize > set.MaxFileSize {
		t.Errorf("the file has %d bytes, and the error is %v", set.fileSize, err)
	}
}
