package supervisor

import (
	"time"

	"datastash/internal/engine/pipeline"
)

// Reloads counts the changes of a pipeline's config.
type Reloads struct {
	Successes, Failures      int64
	LastSuccess, LastFailure time.Time
}

// Status is one pipeline, since it was last loaded.
type Status struct {
	ID                 string
	Workers, BatchSize int
	Queue              string
	Running, Failed    bool
	Counts             pipeline.Counts
	Plugins            []pipeline.Reading
	Reloads            Reloads
}

// Status may be called at any time.
func (a *Agent) Status() (all []Status) {
	a.locked(func() {
		for _, s := range a.slots {
			plan := s.run.plan
			all = append(all, Status{
				ID: s.ID, Workers: plan.Workers, BatchSize: plan.BatchSize, Queue: s.QueueType, Running: s.run.running, Failed: s.run.err != nil,
				Counts: plan.Progress().Counts, Plugins: plan.Readings(), Reloads: s.reloads,
			})
		}
	})
	return all
}

// Progress adds up all pipelines, since the process began.
func (a *Agent) Progress() (sum pipeline.Progress) {
	a.locked(func() {
		sum.Merge(a.past)
		for _, s := range a.slots {
			sum.Merge(s.run.plan.Progress())
		}
	})
	return sum
}
