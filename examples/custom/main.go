// Custom is datastash with an input, a filter and an output of its own:
//
//	go run ./examples/custom -f examples/custom/weekdays.conf
package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"datastash/app"
	"datastash/event"
	"datastash/plugin"
)

func main() {
	plugin.RegisterInput(plugin.Doc{Name: "days", Summary: "Makes one event for each day of a year.", Example: `days { year => 2024 }`}, newDays)
	plugin.RegisterFilter(plugin.Doc{Name: "weekday", Summary: "Names a date's day of the week.", Example: `weekday { source => "sold" }`}, newWeekday)
	plugin.RegisterOutput(plugin.Doc{Name: "tally", Summary: "Prints how often each text occurs.", Example: `tally { by => "%{weekday}" }`}, newTally)
	app.Main()
}

type days struct {
	Year  int           `opt:"year,required" min:"1" max:"9999" doc:"The year to go through."`
	Codec *plugin.Codec `opt:"codec" default:"plain" doc:"How each date becomes an event."`
}

func newDays(_ *plugin.Env, d days) (plugin.Input, error) { return d, nil }

func (days) Traits() plugin.InputTraits { return plugin.InputTraits{Finite: true} }

func (d days) Run(_ context.Context, sink plugin.Sink) error {
	block := plugin.Block{Source: &plugin.Source{Name: "days", ID: plugin.NewID()}, Codec: d.Codec}
	for day := time.Date(d.Year, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() == d.Year; day = day.AddDate(0, 0, 1) {
		block.Data = day.AppendFormat(block.Data, time.DateOnly)
		block.Ends = append(block.Ends, int32(len(block.Data)))
	}
	return sink.Send(block)
}

type weekdayOptions struct {
	Source *event.Path `opt:"source" default:"message" doc:"The field with a date such as 2024-02-29."`
	Target *event.Path `opt:"target" default:"weekday" doc:"The field for the name."`
}

func newWeekday(_ *plugin.Env, o weekdayOptions) (plugin.Filter, error) {
	return plugin.FilterFunc(func(e *event.Event) {
		day, err := time.Parse(time.DateOnly, e.Get(o.Source).String())
		if err != nil || e.Set(o.Target, event.String(day.Weekday().String())) != nil {
			e.Fail("_weekdayfailure")
		}
	}), nil
}

type tally struct {
	By     *event.Template `opt:"by,required" doc:"The text to count."`
	counts map[string]int
}

func newTally(_ *plugin.Env, t tally) (plugin.Output, error) {
	t.counts = map[string]int{}
	return t, nil
}

// Encoder runs on all workers at once, so it leaves the counting to Write.
func (t tally) Encoder() plugin.Encoder {
	return plugin.EncoderFunc(func(c *plugin.Chunk, e *event.Event) error {
		c.Data = t.By.Append(c.Data, e)
		return nil
	})
}

func (t tally) Write(_ context.Context, d *plugin.Delivery) error {
	for _, c := range d.Chunks {
		for row := range c.Rows {
			t.counts[string(c.Bytes(row, row+1))]++
		}
	}
	return nil
}

func (t tally) Finish(context.Context) error {
	for _, text := range slices.Sorted(maps.Keys(t.counts)) {
		if _, err := fmt.Println(text, t.counts[text]); err != nil {
			return err
		}
	}
	return nil
}
