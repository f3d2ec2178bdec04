package regex_test

import (
	"math/rand/v2"
	"testing"

	"datastash/internal/base/regex"
	"datastash/internal/transform/grok"
)

func TestGrokLibraryAgreesWithOracle(t *testing.T) {
	if testing.Short() {
		t.Skip("skipped under -short: compiles every grok pattern with both engines")
	}
	random, seen, matched := rand.New(rand.NewPCG(7, 8)), map[string]bool{}, 0
	for _, ecs := range []bool{false, true} {
		library := grok.NewLibrary(ecs)
		for _, name := range library.Names() {
			p, err := library.Compile("%{"+name+":all}", grok.Options{})
			if err != nil {
				t.Errorf("%s (ECS %v): %v", name, ecs, err)
			} else if expanded := p.Regexp().String(); !seen[expanded] {
				seen[expanded] = true
				matched += regex.CheckOnSamples(t, expanded, random, 4)
			}
		}
	}
	if matched < 4*len(seen) {
		t.Errorf("only %d samples of %d patterns matched, so the test shows little", matched, len(seen))
	}
}
