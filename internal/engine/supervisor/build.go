package supervisor

import (
	"fmt"
	"slices"

	"datastash/internal/base/diag"
	"datastash/internal/engine/pipeline"
	"datastash/internal/engine/settings"
)

// definition is all that makes a pipeline.
type definition struct {
	settings.Pipeline
	files []*diag.File
}

func (d definition) equal(other definition) bool {
	return d.Pipeline == other.Pipeline && slices.EqualFunc(d.files, other.files, func(a, b *diag.File) bool { return *a == *b })
}

func define(pipelines []settings.Pipeline) (all []definition, err error) {
	for _, p := range pipelines {
		files, err := p.Files()
		if err != nil {
			return nil, err
		}
		all = append(all, definition{p, files})
	}
	return all, nil
}

// build returns a plan, and adds all that is wrong with it to problems.
func (a *Agent) build(d definition, problems *diag.List) *pipeline.Plan {
	s := d.Plan(a.dataDir, a.process.Once)
	if s.Log = a.log; a.several {
		s.Log = a.log.With("pipeline", d.ID)
	}
	plan := pipeline.New(s)
	plan.AddFiles(d.Path == "" && !a.several, d.files...)
	for _, problem := range plan.Problems() {
		problems.Add(problem)
	}
	return plan
}

// checkLinks wants one listener at each address that is sent to, and no circle.
func checkLinks(plans []*pipeline.Plan, problems *diag.List) {
	listeners := map[string]*pipeline.Plan{}
	var addresses []string
	for _, plan := range plans {
		for _, link := range plan.Links() {
			if link.Sends {
				continue
			}
			if other := listeners[link.Address]; other != nil {
				problems.Add(diag.Errorf(link.Span, "the pipeline %s already has the address %q", other.ID, link.Address))
			}
			listeners[link.Address], addresses = plan, append(addresses, link.Address)
		}
	}
	for _, plan := range plans {
		for _, link := range plan.Links() {
			if next := listeners[link.Address]; link.Sends && next == nil {
				problems.Add(diag.Errorf(link.Span, "no pipeline has the address %q", link.Address).
					WithHint("give another pipeline of pipelines.yml the input pipeline { address => %q }", link.Address).Suggest(link.Address, addresses))
			} else if link.Sends && reaches(next, plan, listeners, map[*pipeline.Plan]bool{}) {
				problems.Add(diag.Errorf(link.Span, "rows sent to %q come back to the pipeline %s, so they would go round for ever", link.Address, plan.ID))
			}
		}
	}
}

func reaches(from, to *pipeline.Plan, listeners map[string]*pipeline.Plan, seen map[*pipeline.Plan]bool) bool {
	if from == nil || from == to || seen[from] {
		return from == to
	}
	seen[from] = true
	return slices.ContainsFunc(from.Links(), func(link pipeline.Link) bool {
		return link.Sends && reaches(listeners[link.Address], to, listeners, seen)
	})
}

func (a *Agent) name(id string, err error) error {
	if _, isProblem := err.(*diag.Problem); isProblem || !a.several {
		return err
	}
	return fmt.Errorf("pipeline %s: %w", id, err)
}
