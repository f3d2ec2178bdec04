package event_test

import (
	"strings"
	"testing"

	"datastash/event"
)

func TestForksFollowTheirSourceAndShareNothing(t *testing.T) {
	first := newEvent(t, `{"n":[1],"@metadata":{"m":1}}`)
	b, n, m := first.Batch(), event.ParsePath("[n][0]"), event.ParsePath("[@metadata][m]")
	b.NewEvent().Absorb(parse(t, `{"n":[4]}`).Object())
	mark := b.Step()
	for _, value := range []int64{2, 3} {
		if fork := first.Fork(); fork.Set(n, event.Int(value)) != nil || fork.Set(m, event.Int(value)) != nil {
			t.Fatal("a fork cannot be changed")
		}
	}
	b.Events[1].Fork().Drop()
	var got []string
	settled, _ := b.Settle(b.Events, nil, mark)
	for _, e := range settled {
		got = append(got, show(e)+e.Get(m).String())
	}
	if want := `{"n":[1]}1 {"n":[2]}2 {"n":[3]}3 {"n":[4]}`; strings.Join(got, " ") != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAFailureIsTaggedOnceAndLastsOneFilter(t *testing.T) {
	e := newEvent(t, `{"tags":"old"}`)
	e.Fail("_bad")
	e.Fail("_bad")
	if e.Succeeded() || show(e) != `{"tags":["old","_bad"]}` || len(e.Batch().Failures) != 1 {
		t.Errorf("got %s, with failures %v", show(e), e.Batch().Failures)
	}
	if e.Batch().Step(); !e.Succeeded() {
		t.Error("the next filter has failed too")
	}
}

func TestAbsorbKeepsABadTimestamp(t *testing.T) {
	if got := show(newEvent(t, `{"@timestamp":"soon"}`)); !strings.HasSuffix(got, `Z","_@timestamp":"soon","tags":["_timestampparsefailure"]}`) {
		t.Error(got)
	}
}

func TestDetachedValuesOutliveTheBatch(t *testing.T) {
	const text = `{"k\n":["a\tb",{"c":"d\n"}]}`
	var b event.Batch
	v, _ := b.ParseJSON(text)
	kept := v.Detach()
	b.Reset()
	if _, err := b.ParseJSON(`{"x\r":["y\rz",{"w":"v\r"}]}`); err != nil || kept.String() != text {
		t.Error(kept, err)
	}
}
