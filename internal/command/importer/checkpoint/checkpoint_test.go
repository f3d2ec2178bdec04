package checkpoint

import (
	"math/rand/v2"
	"slices"
	"testing"

	"datastash/internal/connector/sqldb"
	"datastash/internal/engine/pipeline"
	"datastash/plugin"
)

// However a load is split and interrupted, its delivered and its unfinished ranges cover each offset once.
func TestUnfinishedRangesCompleteTheLoad(t *testing.T) {
	const size = 100
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		whole := Span{To: plugin.Mark{Offset: size}}
		var stored []sqldb.Progress
		var coverage [size]int
		for rest, isLast := (LoadRange{Version: version, Load: "a", Whole: whole, Range: whole}).resumeAt(whole.From), false; !isLast; {
			shard, at := rest, rest.From.Offset+1+random.Int64N(60)
			if isLast = at >= size; !isLast {
				shard, rest = rest.Split(plugin.Mark{Offset: at})
			}
			if len(stored) > 0 && random.IntN(4) == 0 {
				continue // it was never started
			}
			end := min(shard.From.Offset+random.Int64N(70), shard.To)
			stored = append(stored, sqldb.Progress{Source: shard.ID, Note: shard.Claim.marshal(), End: plugin.Mark{Offset: end}, Done: end == shard.To})
			for offset := shard.From.Offset; offset < end; offset++ {
				coverage[offset]++
			}
		}
		started, reserved, _ := groupLoads(stored)
		for _, unfinished := range append(started, reserved...)[0].listUnfinished() {
			for offset := unfinished.From.Offset; offset < unfinished.To; offset++ {
				coverage[offset]++
			}
		}
		if slices.ContainsFunc(coverage[:], func(count int) bool { return count != 1 }) {
			t.Errorf("seed %d: offsets are covered %v times", seed, coverage)
		}
	}
}

// The rows outside the matched runs are exactly those that replaced the rejected rows, and those that were appended.
func TestRunMatcherFindsDeliveredRows(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 1))
		valueCount := []uint64{3, 1 << 40}[seed%2] // few values give many equal rows
		newRow := func() uint64 { return (2 + random.Uint64N(valueCount)) * 0xD6E8FEB86659FD93 }
		var m manifest
		var later, expected []uint64
		insertRows := func() {
			for range random.IntN(3) {
				later = append(later, newRow())
				expected = append(expected, later[len(later)-1])
			}
		}
		for offset := range random.Int64N(40) {
			record := pipeline.TrackedRecord{From: offset, To: offset + 1, Fingerprint: newRow(), Outcome: pipeline.Written}
			if random.IntN(5) == 0 {
				record.Outcome = pipeline.Rejected
				insertRows()
			} else {
				later = append(later, record.Fingerprint)
			}
			m.addRecord(record, false)
		}
		insertRows()
		stored, err := parseManifest(m.marshal())
		if err != nil || !slices.Equal(stored.Runs, m.Runs) || !slices.Equal(stored.Sample, m.Sample) {
			t.Fatalf("seed %d: the manifest %v is read back as %v, with error %v", seed, m, stored, err)
		}
		matcher := matchRows(stored.Runs, later)
		var pending []uint64
		for offset, row := range later {
			if matcher.matched.findContaining(int64(offset)) == nil {
				pending = append(pending, row)
			}
		}
		slices.Sort(pending)
		slices.Sort(expected)
		if !matcher.isMatch() || !slices.Equal(pending, expected) {
			t.Errorf("seed %d: match is %v, and the pending rows are %v, expected %v", seed, matcher.isMatch(), pending, expected)
		}
		if len(matcher.matched) > 0 && valueCount > 3 {
			later[matcher.matched[0].to-1]++
			if matchRows(stored.Runs, later).isMatch() {
				t.Errorf("seed %d: a changed row still matches", seed)
			}
		}
	}
}

func matchRows(runs runList, rows []uint64) *runMatcher {
	matcher := newRunMatcher(runs, 0, 0)
	for offset, row := range rows {
		if !matcher.add(Row{From: int64(offset), To: int64(offset) + 1, Fingerprint: row}) {
			break
		}
	}
	return matcher
}

func FuzzParseManifest(f *testing.F) {
	f.Add(manifest{Runs: runList{{3, 9, 2, 5, 7}}, Sample: sample{5, 6}}.marshal())
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := parseManifest(data); err == nil {
			again, err := parseManifest(m.marshal())
			if err != nil || !slices.Equal(again.Runs, m.Runs) {
				t.Errorf("%s is read back as %v, with error %v", m.marshal(), again, err)
			}
		}
	})
}
