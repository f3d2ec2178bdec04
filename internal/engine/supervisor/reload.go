package supervisor

import (
	"errors"
	"slices"
	"time"

	"datastash/internal/base/diag"
	"datastash/internal/engine/pipeline"
	"datastash/plugin"
)

// wanted returns the definitions that are running, or about to.
func (a *Agent) wanted() (all []definition) {
	for _, s := range a.slots {
		if s.next != nil {
			all = append(all, *s.next)
		} else if !s.removed {
			all = append(all, s.definition)
		}
	}
	return all
}

func sameSet(a, b []definition) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(d definition) bool { return !slices.ContainsFunc(b, d.equal) })
}

// reload brings in the configs that have changed, if all of them are sound.
func (a *Agent) reload() {
	var problems diag.List
	_, pipelines := a.source.Load(&problems)
	definitions, err := define(pipelines)
	if err = errors.Join(problems.Err(), err); err == nil && len(definitions) == 0 {
		err = errors.New("pipelines.yml names no pipeline")
	}
	if err != nil {
		if err.Error() != a.refusedText {
			a.refusedText = err.Error()
			a.reloadFailed(err, a.slots...)
		}
		return
	}
	if a.refusedText = ""; sameSet(definitions, a.wanted()) {
		a.refused = nil
		return
	} else if sameSet(definitions, a.refused) {
		return
	}
	a.several = a.several || len(definitions) > 1
	var plans []*pipeline.Plan
	var changed []*slot
	for _, d := range definitions {
		plans = append(plans, a.build(d, &problems))
		if s := a.slot(d.ID); s != nil && !d.equal(s.definition) {
			if changed = append(changed, s); s.run.plan.ReadsStdin() {
				problems.Add(&diag.Problem{Message: "a pipeline that reads standard input cannot be reloaded"})
			} else if problems.Err() == nil && hasOutput(s.run.plan) && !hasOutput(plans[len(plans)-1]) {
				problems.Add(&diag.Problem{Message: "the new config has no output, so it may be half saved", Hint: "to drop every row, add output { null {} }"})
			}
		}
	}
	if problems.Err() == nil {
		checkLinks(plans, &problems)
	}
	if err := problems.Err(); err != nil {
		a.refused = definitions
		a.reloadFailed(err, changed...)
		return
	}
	for _, s := range a.slots {
		s.removed = !slices.ContainsFunc(definitions, func(d definition) bool { return d.ID == s.ID })
	}
	for i, d := range definitions {
		a.replace(d, plans[i])
	}
}

func (a *Agent) slot(id string) *slot {
	if i := slices.IndexFunc(a.slots, func(s *slot) bool { return s.ID == id }); i >= 0 {
		return a.slots[i]
	}
	return nil
}

func (a *Agent) replace(d definition, plan *pipeline.Plan) {
	s := a.slot(d.ID)
	switch {
	case s == nil:
		s = &slot{definition: d}
		a.start(&run{slot: s, plan: plan})
		a.locked(func() { a.slots = append(a.slots, s) })
	case d.equal(s.definition) && s.next == nil && (s.run.running || s.run.err == nil && s.run.plan.Finite()):
		return
	case s.run.running:
		s.next = &d
		s.run.stop()
	default:
		a.locked(func() { s.definition, s.previous = d, nil })
		a.start(&run{slot: s, plan: plan})
	}
	a.locked(func() { s.reloads.Successes, s.reloads.LastSuccess = s.reloads.Successes+1, time.Now() })
	a.log.Info("reloading the pipeline " + d.ID)
}

func (a *Agent) reloadFailed(err error, slots ...*slot) {
	a.log.Error(err.Error())
	a.log.Warn("the new config is not used, and the old one goes on")
	a.locked(func() {
		for _, s := range slots {
			s.reloads.Failures, s.reloads.LastFailure = s.reloads.Failures+1, time.Now()
		}
	})
}

func hasOutput(plan *pipeline.Plan) bool {
	return slices.ContainsFunc(plan.Readings(), func(r pipeline.Reading) bool { return r.Kind == plugin.KindOutput })
}
