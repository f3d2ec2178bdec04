package monitor

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// families holds Prometheus samples by the name of their metric.
type families map[string][]string

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// add takes labels as names and values in turn.
func (f families) add(name string, value float64, labels ...string) {
	var pairs []string
	for pair := range slices.Chunk(labels, 2) {
		pairs = append(pairs, pair[0]+`="`+labelEscaper.Replace(pair[1])+`"`)
	}
	name = "datastash_" + name
	f[name] = append(f[name], fmt.Sprintf("%s{%s} %.15g\n", name, strings.Join(pairs, ","), value))
}

func (s *Server) serveMetrics(w http.ResponseWriter, _ *http.Request) {
	f := families{}
	for _, p := range s.status() {
		up := 0.0
		if p.Running {
			up = 1
		}
		f.add("pipeline_up", up, "pipeline", p.ID)
		for name, n := range map[string]int64{
			"rows_read": p.Counts.Read, "rows_added": p.Counts.Added, "rows_written": p.Counts.Written, "rows_dropped": p.Counts.Dropped,
			"rows_set_aside": p.Counts.SetAside, "reloads": p.Reloads.Successes, "reload_failures": p.Reloads.Failures,
		} {
			f.add(name+"_total", float64(n), "pipeline", p.ID)
		}
		for tag, n := range p.Counts.Tags {
			f.add("rows_tagged_total", float64(n), "pipeline", p.ID, "tag", tag)
		}
		for _, r := range p.Plugins {
			labels := []string{"pipeline", p.ID, "kind", string(r.Kind), "name", r.Name, "id", r.ID}
			f.add("plugin_events_in_total", float64(r.In), labels...)
			f.add("plugin_events_out_total", float64(r.Out), labels...)
			f.add("plugin_seconds_total", r.Took.Seconds(), labels...)
		}
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	for _, name := range slices.Sorted(maps.Keys(f)) {
		kind := "gauge"
		if strings.HasSuffix(name, "_total") {
			kind = "counter"
		}
		fmt.Fprintf(w, "# TYPE %s %s\n%s", name, kind, strings.Join(f[name], ""))
	}
}
