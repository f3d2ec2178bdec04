package quota

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestOneOfThoseThatCompeteFinishes(t *testing.T) {
	const limit = 100
	for seed := range uint64(200) {
		random, q := rand.New(rand.NewPCG(seed, 1)), &Quota{Limit: limit}
		var running []*Share
		for range 2 + random.IntN(30) {
			running = append(running, q.Share())
		}
		for finished := false; !finished; {
			if len(running) == 0 {
				t.Fatalf("seed %d: all were refused", seed)
			}
			i := random.IntN(len(running))
			if running[i].Take(10) != nil {
				running = slices.Delete(running, i, i+1)
			} else if finished = running[i].held == limit; q.used > limit {
				t.Fatalf("seed %d: %d are in use", seed, q.used)
			}
		}
		for _, s := range slices.Concat(running, running) {
			s.Release()
		}
		if q.used != 0 {
			t.Fatalf("seed %d: %d were not given back", seed, q.used)
		}
	}
}
